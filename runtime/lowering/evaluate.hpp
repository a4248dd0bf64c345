// When graphs run.
#pragma once

#include <span>

#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"

namespace spillway::runtime {

/// Submits the pending work of matrices of one runtime, and stores their results.
void evaluate(std::span<const Handle* const> matrices);

/// Evaluates a matrix, and returns the blocks of its node.
BlocksPtr blocks_of(const Handle& matrix);

/// Evaluates those of this thread's candidates that the program can reach without passing through
/// another. Recipes stay recipes.
void evaluate_reachable(PendingNodes& candidates);

/// Passes a new result on, after evaluating enough of its graph to keep that within its bounds: on
/// its depth, and on the memory that it alone keeps alive.
Handle bounded(Handle result);

}  // namespace spillway::runtime
