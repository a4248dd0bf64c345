// How a batch reports the first of its matrices that fails.
#pragma once

#include "kernels/batch/problems.hpp"
#include "kernels/machine/atomics.hpp"
#include "kernels/registry.hpp"

namespace spillway::kernels::batch {

/// A matrix's fault is 0, one of these, a column without a pivot counted from 1, or a negative one
/// from `judge_condition`.
constexpr int not_finite = 0x7fffffff;
constexpr int no_convergence = not_finite - 1;

/// `verdict` starts as 0.
SPILLWAY_PORTABLE void report(Int* verdict, Index item, int fault) {
  if (fault != 0) raise_to(verdict, (0x7fffffff - item) << 32U | static_cast<unsigned>(fault));
}

/// `kernel` takes a `Factor`, and leaves its verdict in its scratch.
void add_factor_kernel(Registry& registry, const std::shared_ptr<const device::Kernel>& kernel);

}  // namespace spillway::kernels::batch
