#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

enum class Sorted : std::uint8_t { cells, positions };

/// Of a dense matrix that has cells. The result is cut as suits the sort.
Handle sort_rows(Handle matrix, Sorted wanted);

Handle sort(Handle matrix, Axis axis, Sorted wanted);

}  // namespace spillway::runtime::array
