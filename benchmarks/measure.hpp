// Checking and timing one workload.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "settings.hpp"
#include "workload.hpp"

namespace bench {

/// A workload at the size that the settings give it.
struct Case {
  const Workload* workload = nullptr;
  Shape shape;
  std::string type{};
  Index checked_rows = 0;  ///< If fewer than the shape's, the check is a run of its own on these.
  int runs = 0;
  int growth = 1;  ///< What weak scaling has multiplied the work by.
  sw::Options runtime{};
  bool standard = false;  ///< Whether it has the workload's own shape, type and budget.

  [[nodiscard]] std::uint64_t cell_bytes() const {
    return type == "float" ? sizeof(float) : sizeof(double);
  }
};

/// One timed run. Its times are the slowest rank's, and its counts are the sums over the ranks.
struct Run {
  double seconds = 0;
  double bytes_to_device = 0, bytes_to_host = 0, evictions = 0;
  double bytes_between_ranks = 0, bytes_over_nccl = 0;
  std::vector<Stage> stages{};
};

struct Measurement {
  Case subject;
  std::vector<Run> runs{};  ///< Empty after a failure or a dry run.
  double error = 0, tolerance = 0;
  std::string failure{};
};

/// All that is reported of one workload.
struct Outcome {
  Measurement measurement;
  std::optional<Measurement> baseline{};  ///< On one device of rank 0, in a scaling study.
  std::string skipped{};                  ///< The reason, if it was.
  std::optional<double> ceiling{};        ///< Of the workload's bound, in its units a second.
};

[[nodiscard]] Case make_case(const Workload& workload, const Settings& settings, int growth);

/// Measures one case after another. Each has a runtime of its own, so that none inherits another's
/// memory, unless the settings ask to keep it.
class Meter {
 public:
  /// Checks the result, warms up, then times each run from building the expression to its
  /// completion on the devices. A wrong result or an exception is returned as the `failure`.
  [[nodiscard]] Measurement measure(const Case& subject, const Settings& settings);

 private:
  std::optional<sw::Runtime> runtime_;
  sw::Options options_;
};

}  // namespace bench
