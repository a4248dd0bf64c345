#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

/// Of a dense matrix with as many cells.
Handle reshape(Handle matrix, Index row_count, Index col_count);

}  // namespace spillway::runtime::array
