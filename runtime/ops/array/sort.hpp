#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

enum class Sorted : std::uint8_t { cells, positions };

/// The cells of a dense matrix that has some. The result is cut as suits the sort.
Handle sort_rows(Handle matrix);

Handle sort(Handle matrix, Axis axis, Sorted wanted);

}  // namespace spillway::runtime::array
