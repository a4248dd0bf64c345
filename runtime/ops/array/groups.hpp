#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

/// Of a dense matrix that has cells. `groups` is a checked column.
Handle sum_by_group(const Handle& matrix, const Handle& groups, Index count);

}  // namespace spillway::runtime::array
