// spillway-bench: checks and times the workloads through the public interface.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "command_line.hpp"
#include "measure.hpp"
#include "report.hpp"

namespace bench {
namespace {

bool run(const Settings& settings) {
  std::vector<std::string> devices;
  std::vector<Measurement> measurements;
  write_json(devices, measurements, settings);  // A bad path should fail before the work does.

  for (const Workload* workload : settings.workloads) {
    const Case subject = make_case(*workload, settings);
    if (settings.dry_run) {
      measurements.push_back({.subject = subject});
    } else {
      sw::Runtime rt{subject.runtime};  // One each, so that no workload inherits another's memory.
      if (devices.empty()) {
        devices = rt.device_names();
        print_heading(devices, settings);
      }
      measurements.push_back(measure(rt, subject, settings));
    }
    print_row(measurements.back(), settings);
    write_json(devices, measurements, settings);
  }
  return std::ranges::all_of(measurements, [](const auto& each) { return each.failure.empty(); });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::Settings settings;
    if (const auto status = bench::parse_command_line(argc, argv, settings)) return *status;
    return bench::run(settings) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "spillway-bench: %s\n", error.what());
    return 1;
  }
}
