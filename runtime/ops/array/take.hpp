#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

/// Whether `take` is cheap for any number of lines: it tries each band of blocks for each block of
/// its result.
bool has_few_bands(const Cuts& cuts);
/// Whether `take` suits so many lines of any dense matrix.
bool are_few_lines(Index count);

/// The rows, or the columns, of a dense matrix that a checked column of indices names.
Handle take(const Handle& matrix, const Handle& indices, bool takes_rows);

}  // namespace spillway::runtime::array
