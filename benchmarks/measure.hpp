// Checking and timing one workload.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "job.hpp"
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
  std::optional<std::uint64_t> digest{};  ///< Of the results' bits, if the settings ask for it.
  std::string failure{};
};

/// Over the runs, of which there must be some.
[[nodiscard]] double median_of(const Measurement& measurement, double Run::* field);

/// The ratio of the rates of work, which serves strong and weak scaling alike. None after a
/// failure.
[[nodiscard]] std::optional<double> speed_up(const Measurement& baseline,
                                             const Measurement& measurement);

/// All that is reported of one workload.
struct Outcome {
  Measurement measurement;
  std::optional<Measurement> baseline{};  ///< On one device of rank 0, in a scaling study.
  std::string skipped{};                  ///< The reason, if it was.
  std::optional<double> ceiling{};        ///< Of the workload's bound, in its units a second.
};

[[nodiscard]] Case make_case(const Workload& workload, const Settings& settings, int growth);

/// Its shape and type.
[[nodiscard]] std::string describe(const Case& subject);

/// Measures one case after another. Each has a runtime of its own, so that none inherits another's
/// memory, unless the settings ask to keep it.
class Meter {
 public:
  /// Its runtimes span all ranks.
  Meter() : start_([](const sw::Options& options) { return sw::Runtime{options}; }) {}
  explicit Meter(StartRuntime start) : start_(std::move(start)) {}

  /// Checks the result, warms up, then times each run from building the expression to its
  /// completion on the devices. A wrong result or an exception is returned as the `failure`.
  [[nodiscard]] Measurement measure(const Case& subject, const Settings& settings);

 private:
  StartRuntime start_;
  std::optional<sw::Runtime> runtime_;
  sw::Options options_;
};

}  // namespace bench
