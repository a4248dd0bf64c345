#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

/// The rows of a dense matrix for which a column is not zero. It waits for their number.
Handle filter_rows(const Handle& matrix, const Handle& mask);

/// The positions of those rows.
Handle indices_of_flags(const Handle& mask);

}  // namespace spillway::runtime::array
