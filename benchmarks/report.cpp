#include "report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace bench {
namespace {

using Json = nlohmann::ordered_json;

struct Rate {
  double value;
  const char* unit;
};

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

template <class Field>
std::vector<double> of_each_run(const Measurement& measurement, Field field) {
  std::vector<double> values;
  values.reserve(measurement.runs.size());
  for (const Run& run : measurement.runs) {
    values.push_back(static_cast<double>(std::invoke(field, run)));
  }
  return values;
}

// The run as a whole, or one of its stages.
struct Timing {
  std::string_view name;
  std::vector<double> seconds;
  double share_of_work;
};

Timing whole_run(const Measurement& measurement) {
  return {measurement.subject.workload->name, of_each_run(measurement, &Run::seconds), 1};
}

std::vector<Timing> stages_of(const Measurement& measurement) {
  const std::vector<Stage>& stages = measurement.runs.front().stages;
  std::vector<Timing> timings;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const auto seconds = [i](const Run& run) { return run.stages.at(i).seconds; };
    timings.push_back({stages[i].name, of_each_run(measurement, seconds),
                       1 / static_cast<double>(stages.size())});
  }
  return timings;
}

Rate rate_of(const Timing& timing, const Measurement& measurement, const Settings& settings) {
  const Workload& workload = *measurement.subject.workload;
  const double cell_bytes = settings.type == "float" ? sizeof(float) : sizeof(double);
  const double per_second = timing.share_of_work *
                            workload.work(measurement.subject.shape, cell_bytes) /
                            median(timing.seconds);
  if (workload.unit == Unit::bytes) return {per_second / 1e9, "GB/s"};
  if (workload.unit == Unit::flops) return {per_second / 1e12, "TFLOP/s"};
  return {1e6 / per_second, "us/step"};
}

std::string describe(Shape shape) {
  const std::string extents = fmt::format("{} x {}", shape.rows, shape.cols);
  return shape.count == 1 ? extents : fmt::format("{}, {} times", extents, shape.count);
}

void print_timing(const Timing& timing, const Measurement& measurement, const Settings& settings) {
  const Rate rate = rate_of(timing, measurement, settings);
  fmt::print("{:>12.3f}{:>12.3f}{:>12.4g} {:<8}", 1e3 * median(timing.seconds),
             1e3 * std::ranges::min(timing.seconds), rate.value, rate.unit);
}

void print_traffic(const Measurement& measurement) {
  constexpr double mebibyte = 1U << 20U;
  fmt::print("\n  per run: {:.1f} MiB to the device, {:.1f} MiB to the host, {:.0f} evictions",
             median(of_each_run(measurement, &Run::bytes_to_device)) / mebibyte,
             median(of_each_run(measurement, &Run::bytes_to_host)) / mebibyte,
             median(of_each_run(measurement, &Run::evictions)));
}

Json to_json(const Timing& timing, const Measurement& measurement, const Settings& settings) {
  const Rate rate = rate_of(timing, measurement, settings);
  return {{"name", timing.name},
          {"seconds", median(timing.seconds)},
          {"each_run_seconds", timing.seconds},
          {"rate", rate.value},
          {"unit", rate.unit}};
}

Json to_json(const Measurement& measurement, const Settings& settings) {
  const auto& [workload, shape, runs, runtime, standard] = measurement.subject;
  Json entry{{"name", workload->name}, {"type", settings.type},
             {"rows", shape.rows},     {"cols", shape.cols},
             {"count", shape.count},   {"standard", standard},
             {"runs", runs},           {"warm_up_seconds", settings.warm_up_seconds}};
  if (!measurement.failure.empty()) entry["failure"] = measurement.failure;
  if (runtime.device_memory) entry["device_memory"] = runtime.device_memory->count;
  if (runtime.block_size) entry["block_size"] = runtime.block_size->count;
  if (!measurement.runs.empty()) {
    entry.update(to_json(whole_run(measurement), measurement, settings));
    for (const Timing& stage : stages_of(measurement)) {
      entry["stages"].push_back(to_json(stage, measurement, settings));
    }
    entry["bytes_to_device"] = median(of_each_run(measurement, &Run::bytes_to_device));
    entry["bytes_to_host"] = median(of_each_run(measurement, &Run::bytes_to_host));
    entry["evictions"] = median(of_each_run(measurement, &Run::evictions));
    entry["error"] = measurement.error;
    entry["tolerance"] = measurement.tolerance;
  }
  return entry;
}

}  // namespace

void print_heading(const std::vector<std::string>& devices, const Settings& settings) {
  fmt::print("devices: {}\ntype: {}\n", fmt::join(devices, ", "), settings.type);
  fmt::print("{:<12}{:<24}{:>12}{:>12}{:>12} {:<8}{:>9}\n", "workload", "shape", "median ms",
             "best ms", "rate", "", "error");
}

void print_row(const Measurement& measurement, const Settings& settings) {
  fmt::print("{:<12}{:<24}", measurement.subject.workload->name,
             describe(measurement.subject.shape));
  if (!measurement.failure.empty()) fmt::print("FAILED: {}", measurement.failure);
  if (!measurement.runs.empty()) {
    print_timing(whole_run(measurement), measurement, settings);
    fmt::print("{:>9.1e}", measurement.error);
    const std::vector<Timing> stages = stages_of(measurement);
    for (const Timing& stage : stages) {
      fmt::print("\n  {:<34}", stage.name);
      print_timing(stage, measurement, settings);
    }
    if (measurement.subject.runtime.device_memory || !stages.empty()) print_traffic(measurement);
  }
  fmt::print("\n");
  std::fflush(stdout);
}

void write_json(const std::vector<std::string>& devices,
                const std::vector<Measurement>& measurements, const Settings& settings) {
  if (settings.json_path.empty()) return;
  Json report{{"devices", devices}, {"workloads", Json::array()}};
  for (const Measurement& measurement : measurements) {
    report["workloads"].push_back(to_json(measurement, settings));
  }
  std::ofstream file{settings.json_path};
  file << report.dump(2) << '\n';
  file.close();
  if (!file) throw std::runtime_error{fmt::format("cannot write {}", settings.json_path)};
}

}  // namespace bench
