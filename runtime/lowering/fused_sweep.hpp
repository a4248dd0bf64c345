#pragma once

#include <vector>

#include "runtime/lowering/binding.hpp"

namespace spillway::runtime {

/// Queues a kernel for every block of its domain, and the merges of its partial results. Returns
/// the blocks of each output.
std::vector<Blocks> sweep_fused(const Binding& binding, const BoundKernel& kernel);

}  // namespace spillway::runtime
