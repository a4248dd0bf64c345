#include "predict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "settings.hpp"
#include "steps.hpp"

namespace bench {
namespace {

constexpr double bytes_in_gib = 1 << 30;
constexpr Index tall_cols = 256;
constexpr Index centres = 64;

struct Subject {
  const char* name;
  int passes;  ///< Over the main operand.
  Step (*make)(sw::Runtime& rt, Index cells_per_gpu);
};

sw::Matrix<double> tall_operand(sw::Runtime& rt, Index cells_per_gpu) {
  return rt.random_normal<double>(cells_per_gpu / tall_cols * rt.ranks(), tall_cols, 1).eval();
}

/// A square for each GPU, and those in as square a grid as their number allows.
sw::Matrix<double> grid_operand(sw::Runtime& rt, Index cells_per_gpu) {
  const auto side = static_cast<Index>(std::sqrt(static_cast<double>(cells_per_gpu)));
  auto down = static_cast<Index>(std::sqrt(rt.ranks()));
  while (rt.ranks() % down != 0) --down;
  return rt.random_normal<double>(side * down, side * (rt.ranks() / down), 1).eval();
}

constexpr std::array subjects{Subject{"logistic", 1,
                                      [](sw::Runtime& rt, Index cells) {
                                        return descent_step(rt, tall_operand(rt, cells), true);
                                      }},
                              Subject{"kmeans", 2,
                                      [](sw::Runtime& rt, Index cells) {
                                        return kmeans_step(rt, tall_operand(rt, cells), centres);
                                      }},
                              Subject{"stencil", 1, [](sw::Runtime& rt, Index cells) {
                                        return stencil_step(grid_operand(rt, cells));
                                      }}};

void print_row(const Prediction& machine, const Settings& settings, const Subject& subject,
               int gpus) {
  const double data_bytes = machine.gib_per_gpu * bytes_in_gib;
  sw::Options options = settings.runtime;
  options.split = 1;
  options.device_memory = options.device_memory.value_or(sw::Bytes{std::uint64_t{78} << 30U});
  options.block_size = options.block_size.value_or(sw::Bytes{std::uint64_t{128} << 20U});
  sw::Runtime rt = sw::pose_as_rank(gpus / 2, gpus, options);
  const StepCost cost =
      measure_step(rt, subject.make(rt, static_cast<Index>(data_bytes / sizeof(double))),
                   settings.runs.value_or(5));

  const bool is_one_node = gpus <= machine.gpus_per_node;
  const double crossing_bytes = std::max(cost.bytes_sent, cost.bytes_received);
  const double device =
      (subject.passes * data_bytes + 2 * cost.bytes_written) / machine.memory_rate / 1e9;
  const double links =
      crossing_bytes / (is_one_node ? machine.node_rate : machine.network_rate) / 1e9 +
      (cost.meetings + cost.exchanges) * std::ceil(std::log2(gpus)) *
          (is_one_node ? machine.node_latency : machine.network_latency) / 1e6;
  const double total = cost.seconds + device + links;
  fmt::print("| `{}` | {} | {:.2f} | {:.0f} | {:.0f} | {:.2f} | {:.2f} | {:.2f} | {:.0f}% |\n",
             subject.name, gpus, 1e3 * cost.seconds, cost.exchanges, crossing_bytes / 1024,
             1e3 * links, 1e3 * device, 1e3 * total, 100 * device / total);
  std::fflush(stdout);
}

}  // namespace

void print_prediction(const Prediction& machine, const Settings& settings) {
  fmt::print(
      "A prediction, not a measurement, for {} GiB of double cells on each GPU.\n"
      "Memory: {} GB/s. Up to {} GPUs: {} GB/s and {} us a hop. More: {} GB/s and {} us a hop.\n\n"
      "| Step | GPUs | Host, ms | Exchanges | KiB a GPU | Links, ms | Device, ms | Step, ms | "
      "Efficiency |\n"
      "|---|---:|---:|---:|---:|---:|---:|---:|---:|\n",
      machine.gib_per_gpu, machine.memory_rate, machine.gpus_per_node, machine.node_rate,
      machine.node_latency, machine.network_rate, machine.network_latency);
  for (const Subject& subject : subjects) {
    for (const int gpus : machine.gpus) print_row(machine, settings, subject, gpus);
  }
}

}  // namespace bench
