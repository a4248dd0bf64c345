// What this machine gives the simplest work of each kind. They are measured through Spillway, so
// they show what a workload loses to its own structure, and are lower than the hardware's limits by
// whatever Spillway loses on all work.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "machine.hpp"
#include "workload.hpp"

namespace bench {

/// What is run to measure it.
[[nodiscard]] const char* name_of(Bound bound);

[[nodiscard]] Unit unit_of(Bound bound);

class Ceilings {
 public:
  /// Budgets, block sizes and `split` are left out of the options.
  Ceilings(sw::Options options, const Machine& machine);

  /// In units a second, from the best of several runs. The first call for each measures it, and
  /// every rank makes that call. A failure is printed, and gives nothing.
  [[nodiscard]] std::optional<double> of(Bound bound, const std::string& type);

 private:
  [[nodiscard]] double measure(Bound bound, bool in_float) const;

  sw::Options options_;
  bool on_cpu_;
  int devices_;
  std::map<std::pair<Bound, bool>, std::optional<double>> known_;
};

}  // namespace bench
