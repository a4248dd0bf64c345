#include "kernels/families.hpp"
#include "kernels/nn/cpu_layers.hpp"
#include "kernels/nn/kernels.hpp"

namespace spillway::kernels::nn {

void add_cpu_kernels(Registry& registry) {
  add_kernels<CpuMachine>(registry);
  add_kernel<CpuMachine, Convolution, Takes::real_cells>(registry);
  add_kernel<CpuMachine, Lstm, Takes::real_cells>(registry);
}

}  // namespace spillway::kernels::nn
