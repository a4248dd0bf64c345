#pragma once

#include "runtime/plan/choices.hpp"

namespace spillway::runtime {

/// What it takes to compute a term once from values that are stored in any case, as multiples of
/// reading a stored copy of it.
struct Cost {
  double reads = 0;  ///< Of those values.
  double work = 0;   ///< Arithmetic, and temporaries on the way.

  [[nodiscard]] double total() const { return reads + work; }
};

/// Terms that `choices` keep, or that are reductions and barriers there, count as stored.
Cost cost_of(const Plan& plan, const Choices& choices, TermId id);

}  // namespace spillway::runtime
