#include "report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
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

Rate rate_of(const Measurement& measurement, const Settings& settings) {
  const Workload& workload = *measurement.subject.workload;
  const double cell_bytes = settings.type == "float" ? sizeof(float) : sizeof(double);
  const double per_second =
      workload.work(measurement.subject.shape, cell_bytes) / median(measurement.seconds);
  if (workload.unit == Unit::bytes) return {per_second / 1e9, "GB/s"};
  if (workload.unit == Unit::flops) return {per_second / 1e12, "TFLOP/s"};
  return {1e6 / per_second, "us/step"};
}

std::string describe(Shape shape) {
  const std::string extents = fmt::format("{} x {}", shape.rows, shape.cols);
  return shape.count == 1 ? extents : fmt::format("{}, {} times", extents, shape.count);
}

Json to_json(const Measurement& measurement, const Settings& settings) {
  const auto& [workload, shape, runs] = measurement.subject;
  Json entry{
      {"name", workload->name}, {"type", settings.type},
      {"rows", shape.rows},     {"cols", shape.cols},
      {"count", shape.count},   {"standard", shape == workload->shape && settings.type == "double"},
      {"runs", runs},           {"warm_up_seconds", settings.warm_up_seconds}};
  if (!measurement.failure.empty()) entry["failure"] = measurement.failure;
  if (!measurement.seconds.empty()) {
    const Rate rate = rate_of(measurement, settings);
    entry["seconds"] = median(measurement.seconds);
    entry["each_run_seconds"] = measurement.seconds;
    entry["rate"] = rate.value;
    entry["unit"] = rate.unit;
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
  if (!measurement.seconds.empty()) {
    const Rate rate = rate_of(measurement, settings);
    fmt::print("{:>12.3f}{:>12.3f}{:>12.4g} {:<8}{:>9.1e}", 1e3 * median(measurement.seconds),
               1e3 * std::ranges::min(measurement.seconds), rate.value, rate.unit,
               measurement.error);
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
