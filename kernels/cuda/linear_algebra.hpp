// Products, on cuBLAS or our own kernel. Their workspaces are scratch, within the budget.
#pragma once

#include <cstddef>
#include <memory>

#include "device/kernel.hpp"
#include "kernels/problems.hpp"

namespace spillway::kernels::cuda {

std::shared_ptr<const device::Kernel> make_product_kernel();
std::size_t product_scratch_bytes(const ProductProblem& problem);

}  // namespace spillway::kernels::cuda
