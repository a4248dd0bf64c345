// How a matrix leaves the iteration that made it, for other iterations and other ranks.
#pragma once

#include "device/ranks/message.hpp"
#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// Evaluates a matrix and gives it a node of its own, as it has on the ranks that did not compute
/// it. Later plans, and so later bits, then do not depend on where it came from.
Handle detached(const Handle& matrix);

/// Describes a detached matrix, or one that holds nothing. It must live until the loop has ended.
void put_matrix(device::Packer& to, Engine& engine, const Handle& matrix);
/// On every rank, in one order.
Handle get_matrix(device::Unpacker& from, const EnginePtr& engine);

}  // namespace spillway::runtime
