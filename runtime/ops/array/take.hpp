#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

/// The rows, or the columns, of a dense matrix that a checked column of indices names.
Handle take(const Handle& matrix, const Handle& indices, bool takes_rows);

}  // namespace spillway::runtime::array
