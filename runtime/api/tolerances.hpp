// How near singular a matrix may be.
#pragma once

#include <algorithm>
#include <limits>
#include <spillway/linalg.hpp>
#include <string_view>

#include "runtime/core/types.hpp"

namespace spillway::runtime {

/// The option's, or the epsilon of a real type. @throws ArgumentError for one that is out of range.
double tolerance_for(std::string_view operation, ElementType type, const SolveOptions& options);

/// The default for the distance of a column from the others.
inline double rank_tolerance(double epsilon, Index shorter_side) {
  return epsilon * static_cast<double>(std::max<Index>(32, shorter_side));
}

/// That for a singular value, which is also above the rounding of the longest sums, in `double`.
inline double value_tolerance(double epsilon, Index shorter_side, Index longer_side) {
  return std::max(rank_tolerance(epsilon, shorter_side),
                  static_cast<double>(longer_side) * std::numeric_limits<double>::epsilon());
}

}  // namespace spillway::runtime
