// spillway-bench: checks and times the workloads through the public interface.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <vector>

#include "command_line.hpp"
#include "machine.hpp"
#include "measure.hpp"
#include "read_file.hpp"
#include "report.hpp"

namespace bench {
namespace {

// The other ranks wait for rank 0 meanwhile, as they make their next runtime.
Measurement measure_baseline(const Workload& workload, const Settings& settings,
                             const Machine& machine) {
  Case subject = make_case(workload, settings, 1);
  subject.runtime.standalone = true;
  subject.runtime.devices = machine.first_device();
  subject.runtime.transport = sw::Transport::automatic;
  return measure(subject, settings);
}

Outcome run_workload(const Workload& workload, const Settings& settings, const Machine& machine) {
  const bool grows = settings.study == Study::weak && workload.spread != Spread::repeated;
  const Case subject = make_case(workload, settings, grows ? machine.devices : 1);
  Outcome outcome{.measurement = {.subject = subject}};
  if (settings.dry_run) return outcome;
  if (workload.spread == Spread::between_ranks && machine.ranks == 1) {
    outcome.skipped = "it needs at least 2 ranks";
    return outcome;
  }
  if (settings.study != Study::none && workload.spread == Spread::divided && machine.rank == 0) {
    outcome.baseline = measure_baseline(workload, settings, machine);
  }
  outcome.measurement = measure(subject, settings);
  return outcome;
}

bool succeeded(const Outcome& outcome) {
  return outcome.measurement.failure.empty() &&
         (!outcome.baseline || outcome.baseline->failure.empty());
}

bool run(const Settings& settings) {
  const Machine machine = survey(settings.runtime);
  std::vector<Outcome> outcomes;
  if (machine.rank == 0) {
    write_json(machine, outcomes, settings);  // A bad path should fail before the work does.
    if (!settings.dry_run) print_heading(machine, settings);
  }
  for (const Workload* workload : settings.workloads) {
    outcomes.push_back(run_workload(*workload, settings, machine));
    if (machine.rank != 0) continue;
    print_row(machine, outcomes.back(), settings);
    write_json(machine, outcomes, settings);
  }
  return std::ranges::all_of(outcomes, succeeded);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::Settings settings;
    if (const auto status = bench::parse_command_line(argc, argv, settings)) return *status;
    if (!settings.read_path.empty()) {
      bench::time_read(settings);
      return 0;
    }
    return bench::run(settings) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "spillway-bench: %s\n", error.what());
    return 1;
  }
}
