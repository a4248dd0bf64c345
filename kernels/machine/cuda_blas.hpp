#pragma once

#include "device/sizes.hpp"

namespace spillway::kernels::cuda {

/// cuBLAS chooses its algorithm by the workspace, so that must follow from the shape alone.
constexpr std::size_t blas_workspace_bytes(std::size_t operand_bytes) {
  std::size_t size_bytes = 16 * device::kib;
  while (2 * size_bytes <= operand_bytes && size_bytes < 32 * device::mib) size_bytes *= 2;
  return size_bytes;
}

}  // namespace spillway::kernels::cuda
