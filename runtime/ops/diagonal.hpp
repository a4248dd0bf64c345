#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// The diagonal of a dense matrix as a column, or a vector as the diagonal of a square.
Handle make_diag(Handle matrix);

}  // namespace spillway::runtime
