// Products on OpenBLAS.
#pragma once

#include <cstddef>
#include <memory>

#include "device/kernel.hpp"
#include "kernels/problems.hpp"

namespace spillway::kernels::cpu {

/// Also limits OpenBLAS, process-wide, to its caller's thread: its own threading would make
/// results depend on the number of cores.
/// OpenBLAS's, with the processor that it has chosen kernels for.
std::string_view blas_version();

std::shared_ptr<const device::Kernel> make_product_kernel();
std::size_t product_scratch_bytes(const ProductProblem& problem);

}  // namespace spillway::kernels::cpu
