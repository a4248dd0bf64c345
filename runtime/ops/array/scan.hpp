#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

/// Such as "cumsum".
const char* scan_name(Reduction reduction);

/// The running sum, prod, min or max of a dense matrix.
Handle scan(Reduction reduction, Handle matrix, Axis axis);

}  // namespace spillway::runtime::array
