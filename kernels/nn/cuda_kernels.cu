#include "kernels/families.hpp"
#include "kernels/machine/cuda_machine.cuh"
#include "kernels/nn/cudnn_layers.hpp"
#include "kernels/nn/kernels.hpp"

namespace spillway::kernels::nn {

void add_cuda_kernels(Registry& registry, device::ContextPool& pool) {
  add_kernels<CudaMachine>(registry);
  add_cudnn_kernels(registry, pool);
}

}  // namespace spillway::kernels::nn
