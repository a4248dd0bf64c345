// Measuring on a part of the machine, which is what a study of scaling compares.
#pragma once

#include <vector>

#include "machine.hpp"
#include "measure.hpp"
#include "settings.hpp"

namespace bench {

/// Some devices of the first ranks.
struct Team {
  int ranks = 1;
  int physical = 1;  ///< How many of its own GPUs this rank gives, or 1 for its CPU.
  int split = 1;
  int devices = 1;  ///< Logical ones, over all of its ranks.

  /// Those that make this rank's part of it.
  [[nodiscard]] sw::Options options(const Machine& machine, sw::Options whole) const;
};

/// From one device to all, in steps of one up to four, and then doubling. They take rank 0's GPUs,
/// then its logical devices, and then whole ranks.
[[nodiscard]] std::vector<Team> growing_teams(const Machine& machine);

/// A workload, with its work multiplied by `growth`.
struct Trial {
  const Workload* workload = nullptr;
  int growth = 1;
};

/// Every rank makes this call. Those outside the team wait, and get no measurements.
[[nodiscard]] std::vector<Measurement> measure_on(const Machine& machine, const Team& team,
                                                  const std::vector<Trial>& trials,
                                                  Settings settings);

}  // namespace bench
