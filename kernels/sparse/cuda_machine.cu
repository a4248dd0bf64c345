#include <algorithm>

#include "kernels/machine/cuda_machine.cuh"
#include "kernels/sparse/algorithms.hpp"
#include "kernels/sparse/calls.hpp"
#include "kernels/sparse/fold_column.cuh"

namespace spillway::kernels::sparse {

// Not in an unnamed namespace: nvcc must be able to name the types that device lambdas come from.
namespace gpu {

constexpr int threads = machine_threads;

template <class Body>
__global__ void for_each_entry(const Pattern pattern, Index first_row, Index end_row,
                               const Body body) {
  const Index last = pattern.begin_of(end_row);
  for (Index i = pattern.begin_of(first_row) + Index{blockIdx.x} * threads + threadIdx.x; i < last;
       i += Index{gridDim.x} * threads) {
    body(i, pattern.box.row + pattern.row_of(i), pattern.box.col + pattern.columns[i]);
  }
}

struct Machine : CudaMachine {
  static constexpr int columns_at_once = 1;  // Neighbouring threads take neighbouring columns.

  // Only the device knows how many entries those rows have.
  template <class Body>
  void each_entry(const Pattern& pattern, Index first_row, Index end_row, const Body& body) {
    const Index blocks = std::min<Index>(device::ceil_div<Index>(pattern.count, threads),
                                         16 * stream->context().properties().processors);
    for_each_entry<<<blocks, threads, 0, stream->native()>>>(pattern, first_row, end_row, body);
  }

  template <class Job>
  bool fold_column(const Job& job) {
    column::launch(stream->native(), job);
    return true;
  }
};

void run_on_gpu(device::CudaStream& stream, const Launch& job) {
  Machine machine{{&stream}};
  run_any(machine, job);
}

}  // namespace gpu

std::shared_ptr<const device::Kernel> make_cuda_kernel(std::string_view name) {
  return std::make_shared<cuda::FunctionKernel>(name, gpu::run_on_gpu);
}

}  // namespace spillway::kernels::sparse
