// Products with a small result, and small solves: our own kernels, which take many to a launch.
#pragma once

#include <memory>

#include "device/kernel.hpp"
#include "kernels/problems.hpp"

namespace spillway::kernels::cuda {

/// For compute capability 9.0 alone.
std::shared_ptr<const device::Kernel> make_tall_product_kernel();
bool is_tall_product(const ProductProblem& problem);
std::size_t tall_product_scratch_bytes(const ProductProblem& problem);

std::shared_ptr<const device::Kernel> make_small_solve_kernel();
bool is_small_solve(const SolveProblem& problem);
std::size_t small_solve_scratch_bytes();

}  // namespace spillway::kernels::cuda
