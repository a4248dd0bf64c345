#pragma once

#include <vector>

#include "runtime/lowering/binding.hpp"

namespace spillway::runtime {

/// Queues a kernel for every block of its domain, and the merges of its partial results. Returns
/// the blocks of each output, but lets those of the first die at once unless it `keeps_first`.
std::vector<Blocks> sweep_fused(const Binding& binding, const BoundKernel& kernel,
                                bool keeps_first);

}  // namespace spillway::runtime
