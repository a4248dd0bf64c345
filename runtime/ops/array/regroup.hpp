#pragma once

#include "runtime/graph/build.hpp"
#include "runtime/ops/array/lattice.hpp"

namespace spillway::runtime::array {

/// A new matrix, every cell of which is taken from a dense one.
Handle regroup(Handle source, Copies copies);

/// `base`, with the cells that are taken from `source` in place of its own. Blocks
/// that nothing else needs are changed in place.
Handle scatter(const Handle& base, Handle source, Copies copies);

}  // namespace spillway::runtime::array
