#pragma once

#include <limits>
#include <spillway/types.hpp>

namespace spillway {

/// Rows or columns: half-open and never negative. `{5, all.end}` runs to the end.
struct Range {
  constexpr Range(Index first, Index past_last) : begin(first), end(past_last) {}
  Index begin, end;
};
inline constexpr Range all{0, std::numeric_limits<Index>::max()};

/// What a reduction keeps. Its results are 1 x 1, rows x 1 and 1 x cols.
enum class Axis { whole, per_row, per_col };
inline constexpr Axis per_row = Axis::per_row, per_col = Axis::per_col;

}  // namespace spillway
