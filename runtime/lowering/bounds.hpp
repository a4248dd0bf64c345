#pragma once

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

/// Settles enough of a new result's graph, and of the thread's other pending nodes, to keep them
/// within their bounds: on their depth, and on the memory that they alone keep alive.
void keep_bounded(const Handle& result);

}  // namespace spillway::runtime
