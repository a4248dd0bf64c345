#include "kernels/array/algorithms.hpp"
#include "kernels/array/calls.hpp"
#include "kernels/machine/cuda_machine.cuh"

namespace spillway::kernels::array {

// Not in an unnamed namespace: nvcc must be able to name the types that device lambdas come from.
namespace gpu {

void run_on_gpu(device::CudaStream& stream, const Launch& job) {
  CudaMachine machine{&stream};
  run_any(machine, job);
}

}  // namespace gpu

std::shared_ptr<const device::Kernel> make_cuda_kernel(std::string_view name) {
  return std::make_shared<cuda::FunctionKernel>(name, gpu::run_on_gpu);
}

}  // namespace spillway::kernels::array
