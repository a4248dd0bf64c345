// From sm_90 on, a kernel can be launched so that it starts before its predecessor in the stream
// ends, which hides the time that starting takes.
#pragma once

namespace spillway::kernels::cuda {

/// Once every block has called this, a kernel launched in that way may take the room that is free.
__device__ __forceinline__ void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Every thread of such a kernel must call this before it returns or touches global memory.
__device__ __forceinline__ void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace spillway::kernels::cuda
