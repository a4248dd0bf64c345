#pragma once

#include "device/cuda/cuda_stream.hpp"
#include "device/kernel.hpp"

namespace spillway::kernels::nn {

/// Queues a kernel of channels.hpp or pooling.hpp, from the GPU's thread.
template <class Problem>
void launch_own_kernel(device::CudaStream& stream, const device::Launch& launch);

}  // namespace spillway::kernels::nn
