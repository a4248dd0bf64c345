#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// Of a dense matrix. @throws ShapeError for an extreme of no cells.
Handle make_reduce(Reduction reduction, Handle matrix, Axis axis, Index ddof = 0);

}  // namespace spillway::runtime
