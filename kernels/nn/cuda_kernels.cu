#include "kernels/machine/cuda_machine.cuh"
#include "kernels/nn/channels.hpp"
#include "kernels/nn/cuda_kernels.hpp"
#include "kernels/nn/pooling.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::nn {

template <class Problem>
void launch_own_kernel(device::CudaStream& stream, const Launch& launch) {
  const auto& problem = launch.arguments_as<Problem>();
  CudaMachine machine{&stream};
  with_real_type(problem.type,
                 [&](auto cell) { run_on<decltype(cell)>(machine, problem, launch); });
  device::check(cudaGetLastError(), "launching a layer's kernel");
}

template void launch_own_kernel<Pooling>(device::CudaStream&, const Launch&);
template void launch_own_kernel<SpreadChannels>(device::CudaStream&, const Launch&);
template void launch_own_kernel<SumChannels>(device::CudaStream&, const Launch&);

}  // namespace spillway::kernels::nn
