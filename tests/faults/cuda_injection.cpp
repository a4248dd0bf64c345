// None of these failures is sticky, so one process can meet them all.
#include <cuda_runtime_api.h>

#include "tests/faults/injection.hpp"

namespace spillway::test {
namespace {

/// `kernel<<<...>>>` has no status, and leaves its failure as the thread's last error. Only CUDA
/// can set that, so a launch fails by asking it for an empty grid.
dim3 grid_or_empty(dim3 grid) { return strikes(Call::gpu_launch) ? dim3(0) : grid; }

cudaError_t counted(cudaError_t status, int change) {
  if (status == cudaSuccess) count_held(change);
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names
extern "C" {

decltype(cudaMalloc) __real_cudaMalloc;
decltype(cudaFree) __real_cudaFree;
decltype(cudaHostRegister) __real_cudaHostRegister;
decltype(cudaHostUnregister) __real_cudaHostUnregister;
decltype(cudaMemcpyAsync) __real_cudaMemcpyAsync;
decltype(cudaMemsetAsync) __real_cudaMemsetAsync;
decltype(cudaLaunchKernel) __real_cudaLaunchKernel;
decltype(cudaLaunchKernelExC) __real_cudaLaunchKernelExC;

cudaError_t __wrap_cudaMalloc(void** data, size_t size_bytes) {
  if (strikes(Call::gpu_malloc)) return cudaErrorMemoryAllocation;
  return counted(__real_cudaMalloc(data, size_bytes), 1);
}

cudaError_t __wrap_cudaFree(void* data) { return counted(__real_cudaFree(data), -1); }

// Not the status for a lack of memory, so that the allocators also meet a source that throws.
cudaError_t __wrap_cudaHostRegister(void* data, size_t size_bytes, unsigned flags) {
  if (strikes(Call::gpu_pin)) return cudaErrorOperatingSystem;
  return counted(__real_cudaHostRegister(data, size_bytes, flags), 1);
}

cudaError_t __wrap_cudaHostUnregister(void* data) {
  return counted(__real_cudaHostUnregister(data), -1);
}

cudaError_t __wrap_cudaMemcpyAsync(void* to, const void* from, size_t size_bytes,
                                   cudaMemcpyKind kind, cudaStream_t stream) {
  if (strikes(Call::gpu_copy)) return cudaErrorInvalidValue;
  return __real_cudaMemcpyAsync(to, from, size_bytes, kind, stream);
}

cudaError_t __wrap_cudaMemsetAsync(void* to, int value, size_t size_bytes, cudaStream_t stream) {
  if (strikes(Call::gpu_copy)) return cudaErrorInvalidValue;
  return __real_cudaMemsetAsync(to, value, size_bytes, stream);
}

cudaError_t __wrap_cudaLaunchKernel(const void* kernel, dim3 grid, dim3 threads, void** arguments,
                                    size_t shared_bytes, cudaStream_t stream) {
  return __real_cudaLaunchKernel(kernel, grid_or_empty(grid), threads, arguments, shared_bytes,
                                 stream);
}

// Launches with attributes, such as CUB's.
cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* given, const void* kernel,
                                       void** arguments) {
  cudaLaunchConfig_t config = *given;
  config.gridDim = grid_or_empty(config.gridDim);
  return __real_cudaLaunchKernelExC(&config, kernel, arguments);
}

#if CUDART_VERSION >= 13000
// What nvcc makes of `kernel<<<...>>>`.
cudaError_t __real___cudaLaunchKernel(cudaKernel_t, dim3, dim3, void**, size_t, cudaStream_t);

cudaError_t __wrap___cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 threads,
                                      void** arguments, size_t shared_bytes, cudaStream_t stream) {
  return __real___cudaLaunchKernel(kernel, grid_or_empty(grid), threads, arguments, shared_bytes,
                                   stream);
}
#endif
}
// NOLINTEND(readability-identifier-naming)

}  // namespace spillway::test
