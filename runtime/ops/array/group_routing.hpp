#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

/// As `sum_by_group`, in the running type, for so many groups that a table for each block would be
/// larger than the rows. It waits to learn how many rows each block of the result gets.
Handle route_to_groups(const Handle& matrix, const Handle& groups, Index count);

}  // namespace spillway::runtime::array
