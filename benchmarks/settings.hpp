#pragma once

#include <optional>
#include <spillway/options.hpp>
#include <string>
#include <vector>

#include "workload.hpp"

namespace bench {

/// A comparison with one device. A weak one multiplies the work by the number of devices.
enum class Study { none, strong, weak };

/// What the command line asks for. An unset field takes each workload's own value.
struct Settings {
  std::vector<const Workload*> workloads;
  std::optional<Index> rows, cols;
  double scale = 1;
  Study study = Study::none;
  std::string type = "double";
  std::optional<int> runs;
  double warm_up_seconds = 0.1;
  sw::Options runtime;
  std::string json_path;
  std::string read_path;  ///< If set, reading it is timed instead of the workloads.
  bool dry_run = false;
};

}  // namespace bench
