#include "report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <optional>

#include "ceilings.hpp"
#include "clock.hpp"
#include "json_file.hpp"

namespace bench {
namespace {

struct Rate {
  double value;
  const char* unit;
};

template <class Field>
std::vector<double> of_each_run(const Measurement& measurement, Field field) {
  std::vector<double> values;
  values.reserve(measurement.runs.size());
  for (const Run& run : measurement.runs) {
    values.push_back(std::invoke(field, run));
  }
  return values;
}

// The run as a whole, or one of its stages.
struct Timing {
  std::string_view name;
  std::vector<double> seconds;
  Unit unit;
  double work;
};

Timing whole_run(const Measurement& measurement) {
  const Workload& workload = *measurement.subject.workload;
  const auto cell_bytes = static_cast<double>(measurement.subject.cell_bytes());
  return {workload.name, of_each_run(measurement, &Run::seconds), workload.unit,
          workload.unit == Unit::bytes_sent ? median_of(measurement, &Run::bytes_between_ranks)
                                            : workload.work(measurement.subject.shape, cell_bytes)};
}

std::vector<Timing> stages_of(const Measurement& measurement) {
  const std::vector<Stage>& stages = measurement.runs.front().stages;
  std::vector<Timing> timings;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const auto seconds = [i](const Run& run) { return run.stages.at(i).seconds; };
    timings.push_back(
        {stages[i].name, of_each_run(measurement, seconds), stages[i].unit, stages[i].work});
  }
  return timings;
}

Rate rate_of(const Timing& timing) {
  const double per_second = timing.work / median(timing.seconds);
  if (timing.unit == Unit::flops) return {per_second / 1e12, "TFLOP/s"};
  if (timing.unit == Unit::iterations) return {1e6 / per_second, "us/step"};
  if (timing.unit == Unit::tasks) return {1e6 / per_second, "us/task"};
  return {per_second / 1e9, "GB/s"};
}

// The link is measured by what crossed it, which is not the workload's own work.
double share_of_ceiling(const Outcome& outcome) {
  const Measurement& measurement = outcome.measurement;
  const Timing timing = whole_run(measurement);
  const double work = measurement.subject.workload->bound == Bound::link
                          ? median_of(measurement, &Run::bytes_to_device) +
                                median_of(measurement, &Run::bytes_to_host)
                          : timing.work;
  return work / median(timing.seconds) / *outcome.ceiling;
}

Rate ceiling_rate(const Outcome& outcome) {
  const Bound bound = outcome.measurement.subject.workload->bound;
  return rate_of({"", {1.0}, unit_of(bound), *outcome.ceiling});
}

std::optional<double> speed_up(const Outcome& outcome) {
  return outcome.baseline ? speed_up(*outcome.baseline, outcome.measurement) : std::nullopt;
}

const char* name_of(Study study) {
  if (study == Study::none) return "none";
  return study == Study::weak ? "weak" : "strong";
}

void print_timing(const Timing& timing) {
  const Rate rate = rate_of(timing);
  fmt::print("{:>12.3f}{:>12.3f}{:>12.4g} {:<8}", 1e3 * median(timing.seconds),
             1e3 * std::ranges::min(timing.seconds), rate.value, rate.unit);
}

// What follows the name and the shape.
void print_figures(const Measurement& measurement) {
  if (!measurement.failure.empty()) fmt::print("FAILED: {}", measurement.failure);
  if (measurement.runs.empty()) return;
  print_timing(whole_run(measurement));
  fmt::print("{:>9.1e}", measurement.error);
}

void print_details(const Machine& machine, const Measurement& measurement) {
  constexpr double mebibyte = 1U << 20U;
  const std::vector<Timing> stages = stages_of(measurement);
  for (const Timing& stage : stages) {
    fmt::print("\n  {:<46}", stage.name);
    print_timing(stage);
  }
  if (measurement.subject.checked_rows < measurement.subject.shape.rows) {
    fmt::print("\n  checked on the first {} rows", measurement.subject.checked_rows);
  }
  if (measurement.subject.runtime.device_memory || !stages.empty()) {
    fmt::print("\n  per run: {:.1f} MiB to the device, {:.1f} MiB to the host, {:.0f} evictions",
               median_of(measurement, &Run::bytes_to_device) / mebibyte,
               median_of(measurement, &Run::bytes_to_host) / mebibyte,
               median_of(measurement, &Run::evictions));
  }
  if (machine.ranks > 1) {
    fmt::print("\n  per run: {:.0f} bytes between ranks, {:.0f} of them over NCCL",
               median_of(measurement, &Run::bytes_between_ranks),
               median_of(measurement, &Run::bytes_over_nccl));
  }
}

Json to_json(const Timing& timing) {
  const Rate rate = rate_of(timing);
  return {{"name", timing.name},
          {"seconds", median(timing.seconds)},
          {"each_run_seconds", timing.seconds},
          {"rate", rate.value},
          {"unit", rate.unit}};
}

Json to_json(const Measurement& measurement, const Settings& settings) {
  const auto& [workload, shape, type, checked_rows, runs, growth, runtime, standard] =
      measurement.subject;
  Json entry{{"name", workload->name}, {"type", type},
             {"rows", shape.rows},     {"cols", shape.cols},
             {"count", shape.count},   {"standard", standard},
             {"runs", runs},           {"warm_up_seconds", settings.warm_up_seconds}};
  if (!measurement.failure.empty()) entry["failure"] = measurement.failure;
  if (runtime.split) entry["split"] = *runtime.split;
  if (runtime.device_memory) entry["device_memory"] = runtime.device_memory->count;
  if (runtime.block_size) entry["block_size"] = runtime.block_size->count;
  if (!measurement.runs.empty()) {
    entry.update(to_json(whole_run(measurement)));
    for (const Timing& stage : stages_of(measurement)) entry["stages"].push_back(to_json(stage));
    entry["bytes_to_device"] = median_of(measurement, &Run::bytes_to_device);
    entry["bytes_to_host"] = median_of(measurement, &Run::bytes_to_host);
    entry["evictions"] = median_of(measurement, &Run::evictions);
    entry["bytes_between_ranks"] = median_of(measurement, &Run::bytes_between_ranks);
    entry["bytes_over_nccl"] = median_of(measurement, &Run::bytes_over_nccl);
    entry["checked_rows"] = checked_rows;
    entry["error"] = measurement.error;
    entry["tolerance"] = measurement.tolerance;
  }
  return entry;
}

Json to_json(const Machine& machine, const Outcome& outcome, const Settings& settings) {
  Json entry = to_json(outcome.measurement, settings);
  if (!outcome.skipped.empty()) entry["skipped"] = outcome.skipped;
  if (outcome.ceiling) {
    const Rate ceiling = ceiling_rate(outcome);
    entry["ceiling"] = {{"name", name_of(outcome.measurement.subject.workload->bound)},
                        {"rate", ceiling.value},
                        {"unit", ceiling.unit},
                        {"share", share_of_ceiling(outcome)}};
  }
  if (outcome.baseline) entry["baseline"] = to_json(*outcome.baseline, settings);
  if (const auto gain = speed_up(outcome)) {
    entry["speed_up"] = *gain;
    entry["efficiency"] = *gain / machine.devices;
  }
  return entry;
}

}  // namespace

void print_heading(const Machine& machine, const Settings& settings) {
  fmt::print("devices{}: {}\n", machine.ranks > 1 ? " of rank 0" : "",
             fmt::join(machine.device_names, ", "));
  if (machine.ranks > 1 || settings.study != Study::none) {
    fmt::print("ranks: {}, devices in all: {}, transport: {}, scaling: {}\n", machine.ranks,
               machine.devices, machine.transport, name_of(settings.study));
  }
  if (machine.is_shared()) {
    fmt::print("NOTE: the {} ranks share {}, so these figures show overhead, not scaling.\n",
               machine.ranks, machine.hardware());
  }
  fmt::print("{:<17}{:<31}{:>12}{:>12}{:>12} {:<8}{:>9}{}\n", "workload", "shape", "median ms",
             "best ms", "rate", "", "error", settings.ceilings ? "   share of the ceiling" : "");
}

void print_row(const Machine& machine, const Outcome& outcome) {
  const Measurement& measurement = outcome.measurement;
  fmt::print("{:<17}{:<31}", measurement.subject.workload->name, describe(measurement.subject));
  if (!outcome.skipped.empty()) fmt::print("SKIPPED: {}", outcome.skipped);
  print_figures(measurement);
  if (outcome.ceiling) {
    const Rate ceiling = ceiling_rate(outcome);
    fmt::print("{:>7.0f}% of {:.4g} {} ({})", 100 * share_of_ceiling(outcome), ceiling.value,
               ceiling.unit, name_of(measurement.subject.workload->bound));
  }
  if (!measurement.runs.empty()) print_details(machine, measurement);
  if (outcome.baseline) {
    fmt::print("\n  {:<15}{:<31}", "one device", describe(outcome.baseline->subject));
    print_figures(*outcome.baseline);
  }
  if (const auto gain = speed_up(outcome)) {
    fmt::print("\n  speed-up: {:.2f}, efficiency: {:.0f}%{}", *gain, 100 * *gain / machine.devices,
               machine.is_shared() ? " (on shared hardware)" : "");
  }
  fmt::print("\n");
  std::fflush(stdout);
}

void write_json(const Machine& machine, const std::vector<Outcome>& outcomes,
                const Settings& settings) {
  if (settings.json_path.empty()) return;
  Json report{{"devices", machine.device_names},   {"ranks", machine.ranks},
              {"devices_in_all", machine.devices}, {"ranks_share_hardware", machine.is_shared()},
              {"transport", machine.transport},    {"scaling", name_of(settings.study)},
              {"workloads", Json::array()}};
  for (const Outcome& outcome : outcomes) {
    report["workloads"].push_back(to_json(machine, outcome, settings));
  }
  save_json(report, settings.json_path);
}

}  // namespace bench
