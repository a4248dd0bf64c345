// Evaluation: capture a plan, find its schedule, and replay that. The matrices of one call belong
// to one runtime, and may be sparse. If one is local to this rank, the caller is in a `CallScope`.
#pragma once

#include <span>

#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"

namespace spillway::runtime {

/// Submits their pending work, and stores their results for good.
void evaluate(std::span<const Handle> matrices);
inline void evaluate(const Handle& matrix) { evaluate({&matrix, 1}); }

/// Evaluates a matrix, and returns the blocks of its node, or of its values if it is sparse.
BlocksPtr blocks_of(const Handle& matrix);

/// Submits their costly work. Cheap operations on top of that stay pending, to fuse with readers.
void start(std::span<const Handle> matrices);

/// Stores the values whose recipes have come to take as much memory as that would. It is for
/// callers that are about to need memory, and hold no plan.
void shed_recipes(Engine& engine);

/// Ends their graphs: later plans take them as given. They are stored if there is room.
void settle(std::span<const Handle> matrices);

/// Settles those of this thread's candidates that the program can reach through cheap nodes alone.
void settle_reachable(PendingNodes& candidates);

}  // namespace spillway::runtime
