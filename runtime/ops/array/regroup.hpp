#pragma once

#include "runtime/graph/build.hpp"
#include "runtime/ops/array/lattice.hpp"

namespace spillway::runtime::array {

/// A new matrix, every cell of which a lattice takes from a dense one.
Handle regroup(Handle source, Lattice lattice);

/// `base`, with the cells that a lattice takes from `source` in place of its own. Blocks that
/// nothing else needs are changed in place.
Handle scatter(const Handle& base, Handle source, Lattice lattice);

}  // namespace spillway::runtime::array
