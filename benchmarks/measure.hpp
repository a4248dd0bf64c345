// Checking and timing one workload.
#pragma once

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
};

struct Measurement {
  Case subject;
  std::vector<double> seconds{};  ///< Of each run. Empty after a failure or a dry run.
  double error = 0, tolerance = 0;
  std::string failure{};
};

[[nodiscard]] Case make_case(const Workload& workload, const Settings& settings);

/// Checks the result, warms up, then times each run from building the expression to its completion
/// on the devices. A wrong result or an exception is returned as the `failure`.
[[nodiscard]] Measurement measure(sw::Runtime& rt, const Case& subject, const Settings& settings);

}  // namespace bench
