// LU with partial pivoting, from our panels and cuBLAS's products.
#pragma once

#include "device/cuda/cuda_stream.hpp"
#include "kernels/factor/work.hpp"

namespace spillway::kernels::factor::gpu {

std::size_t panel_workspace_bytes(ElementType type, int m, int n);

/// As LAPACK's `getrf`, but row-major, where rows are exchanged far quicker, and with m >= n. It
/// sets `*work.info` only if that is 0, and needs `can_launch_lu_panels`.
template <class T>
void factor_by_panels(device::CudaStream& stream, int m, int n, T* a, std::int64_t* pivots,
                      const Work& work);

}  // namespace spillway::kernels::factor::gpu
