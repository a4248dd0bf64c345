#include "check/check_machine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <stdexcept>

#include "check/links.hpp"
#include "check/page.hpp"
#include "job.hpp"
#include "teams.hpp"
#include "threads.hpp"

namespace bench {
namespace {

constexpr std::array studied{"ridge", "kmeans", "stencil", "cg", "gemm"};
constexpr Index mebibyte_bytes = Index{1} << 20U;

int logical_devices(const Machine& machine) { return growing_teams(machine).back().devices; }

void choose_sizes(Settings& settings, const Machine& machine) {
  settings.keep_runtime = true;
  settings.digests = true;
  if (settings.quick) {
    settings.scale /= 4096;
    settings.runs = settings.runs.value_or(1);
    settings.warm_up_seconds = 0;
    settings.runtime.block_size = settings.runtime.block_size.value_or(sw::Bytes{256U << 10U});
    return;
  }
  // Weak scaling must fit, though devices share their memory.
  settings.scale *= static_cast<double>(machine.distinct_devices) / logical_devices(machine);
  if (machine.first_devices(1) == "cpu") settings.scale /= 32;
  settings.runs = settings.runs.value_or(5);
  settings.check_bytes = settings.check_bytes.value_or(512 * mebibyte_bytes);
}

std::vector<std::string> caveats_of(const Machine& machine, const Settings& settings) {
  constexpr std::string_view upshot = "so these figures show overhead, not scaling";
  std::vector<std::string> caveats;
  if (logical_devices(machine) > machine.devices) {
    caveats.push_back(fmt::format("The {} devices are logical ones, which share {}, {}.",
                                  logical_devices(machine), machine.hardware(), upshot));
  }
  if (machine.is_shared()) {
    caveats.push_back(
        fmt::format("The {} ranks share {}, {}.", machine.ranks, machine.hardware(), upshot));
  }
  if (logical_devices(machine) == 1) {
    caveats.emplace_back(
        "There is one device, so there is no link, and nothing to compare its bits or its times "
        "with.");
  }
  if (settings.quick)
    caveats.push_back(fmt::format("A quick check has tiny problems, {}.", upshot));
  return caveats;
}

std::string host_description() {
  std::string model = "unknown processor";
  std::ifstream processors{"/proc/cpuinfo"};
  for (std::string line; std::getline(processors, line);) {
    if (line.starts_with("model name"))
      model = line.substr(std::min(line.find(':') + 2, line.size()));
  }
  utsname system{};
  uname(&system);
  return fmt::format("{}, {} threads, {} {} on {}", model, usable_threads(), &system.sysname[0],
                     &system.release[0], &system.machine[0]);
}

// The page is for sending, so it has no names of hosts or folders.
std::vector<std::pair<std::string, std::string>> setup_of(const Machine& machine) {
  std::vector<std::pair<std::string, std::string>> setup;
  for (const auto& [name, value] : machine.setup) {
    if (!name.ends_with("_dir") && !name.starts_with("device ") && name != "rank")
      setup.emplace_back(name, value);
  }
  const std::string own =
      fmt::format("{}; {}", fmt::join(machine.device_names, ", "), host_description());
  for (int rank = 0; const std::string& its : gather_texts(machine, own)) {
    setup.emplace_back(machine.ranks == 1 ? "devices and host" : fmt::format("rank {}", rank++),
                       its);
  }
  return setup;
}

Point point_of(const Team& team, const Measurement& measurement, const Measurement& baseline) {
  Point point{.devices = team.devices,
              .ranks = team.ranks,
              .shape = describe(measurement.subject),
              .speed_up = speed_up(baseline, measurement),
              .digest = measurement.digest,
              .failure = measurement.failure};
  if (measurement.runs.empty()) return point;
  point.seconds = median_of(measurement, &Run::seconds);
  point.bytes_between_ranks = median_of(measurement, &Run::bytes_between_ranks);
  point.spilled = median_of(measurement, &Run::evictions) > 0;
  return point;
}

class MachineCheck {
 public:
  explicit MachineCheck(Settings settings)
      : settings_(std::move(settings)), machine_(survey(settings_.runtime)) {
    choose_sizes(settings_, machine_);
    findings_.setup = setup_of(machine_);
    findings_.caveats = caveats_of(machine_, settings_);
  }

  void try_links() {
    const Index size_bytes = (settings_.quick ? 1 : 128) * mebibyte_bytes;
    begin("links");
    findings_.links = try_device_links(machine_, settings_.runtime, size_bytes);
    if (machine_.ranks > 1)
      findings_.links.push_back(try_rank_links(machine_, settings_.runtime, size_bytes));
  }

  void try_teams() {
    std::vector<Measurement> baselines;
    for (const Team& team : growing_teams(machine_)) {
      begin(fmt::format("{} of {} devices", team.devices, logical_devices(machine_)));
      std::vector<Trial> trials;
      for (const char* name : studied) {
        trials.push_back({&find_workload(name), 1});
        if (team.devices > 1) trials.push_back({&find_workload(name), team.devices});
      }
      const std::vector<Measurement> measured = measure_on(machine_, team, trials, settings_);
      if (machine_.rank != 0) continue;
      if (baselines.empty()) baselines = measured;
      const std::size_t each = measured.size() / studied.size();
      for (std::size_t i = 0; i < studied.size(); ++i) {
        if (findings_.curves.size() == i) findings_.curves.push_back({studied.at(i)});
        findings_.curves[i].strong.push_back(point_of(team, measured[each * i], baselines[i]));
        findings_.curves[i].weak.push_back(
            point_of(team, measured[each * (i + 1) - 1], baselines[i]));
      }
    }
  }

  [[nodiscard]] bool finish() {
    findings_.is_complete = true;
    save();
    if (machine_.rank != 0) return true;
    for (const std::string& caveat : findings_.caveats) fmt::print("NOTE: {}\n", caveat);
    const std::vector<std::string> faults = findings_.faults();
    for (const std::string& fault : faults) fmt::print("FAILED: {}\n", fault);
    fmt::print("{}. The page is {}\n", faults.empty() ? "Passed" : "Failed", settings_.page_path);
    return faults.empty();
  }

 private:
  // A job that hangs or is killed still leaves a page, and a bad path fails before the work does.
  void begin(const std::string& step) const {
    save();
    if (machine_.rank == 0) fmt::print("checking {}\n", step);
    std::fflush(stdout);
  }

  void save() const {
    std::string failure;
    if (machine_.rank == 0) {
      std::ofstream file{settings_.page_path};
      file << page_of(findings_);
      file.close();
      if (!file) failure = "cannot write " + settings_.page_path;
    }
    failure = gather_texts(machine_, failure).front();
    if (!failure.empty()) throw std::runtime_error{failure};
  }

  Settings settings_;
  Machine machine_;
  Findings findings_;
};

}  // namespace

bool check_machine(Settings settings) {
  MachineCheck check{std::move(settings)};
  check.try_links();
  check.try_teams();
  return check.finish();
}

}  // namespace bench
