// spillway-bench: checks and times the workloads through the public interface.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <vector>

#include "cases.hpp"
#include "ceilings.hpp"
#include "check/check_machine.hpp"
#include "command_line.hpp"
#include "control_plane.hpp"
#include "everyday/timing.hpp"
#include "info.hpp"
#include "machine.hpp"
#include "measure.hpp"
#include "programs.hpp"
#include "read_file.hpp"
#include "report.hpp"
#include "teams.hpp"

namespace bench {
namespace {

Outcome run_workload(const Workload& workload, const Settings& settings, const Machine& machine,
                     Meter& meter) {
  const bool grows = settings.study == Study::weak && workload.spread != Spread::repeated;
  const Case subject = make_case(workload, settings, grows ? machine.devices : 1);
  Outcome outcome{.measurement = {.subject = subject}};
  if (settings.dry_run) return outcome;
  if (workload.spread == Spread::between_ranks && machine.ranks == 1) {
    outcome.skipped = "it needs at least 2 ranks";
    return outcome;
  }
  if (settings.study != Study::none && workload.spread == Spread::divided) {
    const Team one_device{.split = machine.each_rank.front().split};
    const std::vector<Measurement> alone = measure_on(machine, one_device, {{&workload}}, settings);
    if (!alone.empty()) outcome.baseline = alone.front();
  }
  outcome.measurement = meter.measure(subject, settings);
  return outcome;
}

bool succeeded(const Outcome& outcome) {
  return outcome.measurement.failure.empty() &&
         (!outcome.baseline || outcome.baseline->failure.empty());
}

bool run(const Settings& settings) {
  const std::vector<Settings> cases = list_cases(settings);
  const Machine machine = survey(settings.runtime);
  Meter meter;
  Ceilings ceilings{settings.runtime, machine};
  std::vector<Outcome> outcomes;
  if (machine.rank == 0) {
    write_json(machine, outcomes, settings);  // A bad path should fail before the work does.
    if (!settings.dry_run) print_heading(machine, settings);
  }
  for (const Settings& each : cases) {
    const Workload& workload = *each.workloads.front();
    Outcome& outcome = outcomes.emplace_back(run_workload(workload, each, machine, meter));
    if (settings.ceilings && !outcome.measurement.runs.empty()) {
      outcome.ceiling = ceilings.of(workload.bound, outcome.measurement.subject.type);
    }
    if (machine.rank != 0) continue;
    print_row(machine, outcome);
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
    if (settings.info) {
      bench::print_info(settings);
      return 0;
    }
    if (!settings.page_path.empty()) return bench::check_machine(settings) ? 0 : 1;
    if (settings.prediction) {
      bench::print_prediction(*settings.prediction, settings);
      return 0;
    }
    if (settings.control_plane_blocks) {
      bench::time_control_plane(settings);
      return 0;
    }
    if (!settings.program.empty()) {
      bench::run_program(settings);
      return 0;
    }
    if (settings.everyday) return bench::everyday::time_programs(settings) ? 0 : 1;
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
