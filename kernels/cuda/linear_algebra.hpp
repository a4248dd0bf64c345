// Products, on cuBLAS or our own kernel, and solves on cuSOLVER. Their workspaces are scratch,
// within the budget.
#pragma once

#include <cstddef>
#include <memory>

#include "device/cuda/library_handles.hpp"
#include "device/kernel.hpp"
#include "kernels/problems.hpp"

namespace spillway::kernels::cuda {

std::shared_ptr<const device::Kernel> make_product_kernel();
std::size_t product_scratch_bytes(const ProductProblem& problem);

std::shared_ptr<const device::Kernel> make_solve_kernel();
std::size_t solve_scratch_bytes(device::LibraryHandles& handles, const SolveProblem& problem);

}  // namespace spillway::kernels::cuda
