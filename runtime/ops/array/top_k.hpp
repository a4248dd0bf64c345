#pragma once

#include <array>

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

/// The values and the positions of the k largest or smallest cells along an axis of a dense matrix.
/// k is from 0 to the cells of a line.
std::array<Handle, 2> top_k(Handle matrix, Index k, Axis axis, bool largest);

}  // namespace spillway::runtime::array
