#include <algorithm>

#include "kernels/families.hpp"
#include "kernels/machine/cuda_machine.cuh"
#include "kernels/sparse/fold_column.cuh"
#include "kernels/sparse/kernels.hpp"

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
    body(i, pattern.box.row + pattern.row_of(i, first_row, end_row),
         pattern.box.col + pattern.columns[i]);
  }
}

struct Machine : CudaMachine {
  static constexpr int columns_at_once = 1;  // Neighbouring threads take neighbouring columns.

  // Only the device knows how many entries those rows have.
  template <class Body>
  void each_entry(const Pattern& pattern, Index first_row, Index end_row, const Body& body) {
    const Index most = std::min(pattern.count, (end_row - first_row) * pattern.box.cols);
    if (most <= 0) return;
    const Index blocks = std::min<Index>(device::ceil_div<Index>(most, threads),
                                         16 * stream->context().properties().processors);
    for_each_entry<<<blocks, threads, 0, stream->native()>>>(pattern, first_row, end_row, body);
  }

  template <class Job>
  bool fold_column(const Job& job) {
    column::launch(stream->native(), job);
    return true;
  }
};

}  // namespace gpu

void add_cuda_kernels(Registry& registry, device::ContextPool& /*pool*/) {
  add_kernels<gpu::Machine>(registry);
}

}  // namespace spillway::kernels::sparse
