// Checking and timing one workload.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "settings.hpp"
#include "workload.hpp"

namespace bench {

/// A workload at the size that the settings give it.
struct Case {
  const Workload* workload = nullptr;
  Shape shape;
  int runs = 0;
  sw::Options runtime{};
  bool standard = false;  ///< Whether it has the workload's own shape, type and budget.
};

/// One timed run, and what the runtime counted during it.
struct Run {
  double seconds = 0;
  std::uint64_t bytes_to_device = 0, bytes_to_host = 0, evictions = 0;
  std::vector<Stage> stages{};
};

struct Measurement {
  Case subject;
  std::vector<Run> runs{};  ///< Empty after a failure or a dry run.
  double error = 0, tolerance = 0;
  std::string failure{};
};

[[nodiscard]] Case make_case(const Workload& workload, const Settings& settings);

/// Checks the result, warms up, then times each run from building the expression to its completion
/// on the devices. A wrong result or an exception is returned as the `failure`.
[[nodiscard]] Measurement measure(sw::Runtime& rt, const Case& subject, const Settings& settings);

}  // namespace bench
