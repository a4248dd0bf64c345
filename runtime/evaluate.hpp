// When graphs run.
#pragma once

#include <span>

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

/// Submits the pending work of matrices of one runtime, and stores their results.
void evaluate(std::span<const Handle* const> matrices);

/// Evaluates a matrix, and returns the blocks of its node.
BlocksPtr blocks_of(const Handle& matrix);

/// Evaluates the costly values that this thread's program can still reach. Recipes stay recipes.
void evaluate_before_loop(Engine& engine);

/// Passes a new result on, after evaluating enough of its graph to keep that within its bound.
Handle bounded(Handle result);

}  // namespace spillway::runtime
