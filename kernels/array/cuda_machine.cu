#include <algorithm>

#include "kernels/array/algorithms.hpp"
#include "kernels/array/calls.hpp"
#include "kernels/machine/cuda_machine.cuh"

namespace spillway::kernels::array {

// Not in an unnamed namespace: nvcc must be able to name the types that device lambdas come from.
namespace gpu {

/// A thread has one column, every `slots`th line of its chunk, and sums of its own for all groups,
/// so nothing is atomic. `width` columns lie side by side.
template <class T>
__global__ void sum_groups(const GroupJob<T> job, int width) {
  using S = Running<T>;
  constexpr int ahead = 16;  // Shared memory leaves room for few threads, so each loads many.
  extern __shared__ Int room[];
  S* sums = reinterpret_cast<S*>(room);
  const int threads = blockDim.x;
  const int slots = threads / width;
  const int slot = threadIdx.x / width;
  const Index first_col = Index{blockIdx.x} * width;
  const Index col = first_col + threadIdx.x % width;
  S* own = sums + threadIdx.x;
  for (int group = 0; group < job.group_count; ++group) own[group * threads] = 0;

  const Index end = min(job.lines, (blockIdx.y + 1) * job.chunk_lines);
  Index line = slot < slots && col < job.length ? blockIdx.y * job.chunk_lines + slot : end;
  for (; line < end; line += ahead * slots) {
    int groups[ahead];
    T cells[ahead];
#pragma unroll
    for (int i = 0; i < ahead; ++i) {
      const bool there = line + i * slots < end;
      groups[i] = there ? static_cast<int>(job.groups(line + i * slots, 0)) : 0;
      cells[i] = there ? job.from(line + i * slots, col) : 0;
    }
#pragma unroll
    for (int i = 0; i < ahead; ++i) {
      S& sum = own[groups[i] * threads];
      sum = apply<Operation::add, S>(sum, cells[i]);
    }
  }
  __syncthreads();

  S* table = job.tables + blockIdx.y * job.group_count * job.length;
  for (int cell = threadIdx.x; cell < job.group_count * width; cell += threads) {
    const int group = cell / width;
    if (first_col + cell % width >= job.length) continue;
    S total = 0;
    for (int i = 0; i < slots; ++i) {
      total = apply<Operation::add>(total, sums[group * threads + i * width + cell % width]);
    }
    table[group * job.length + first_col + cell % width] = total;
  }
}

struct Machine : CudaMachine {
  template <class T>
  void sum_chunks(const GroupJob<T>& job) {
    const auto threads = static_cast<int>(
        32 * std::clamp<Index>(SumGroups::most_groups / job.group_count / 2 * 2, 1, 4));
    const auto width = static_cast<int>(
        device::ceil_div<Index>(job.length, device::ceil_div<Index>(job.length, threads)));
    const dim3 blocks(device::ceil_div<Index>(job.length, width), job.chunks);
    sum_groups<<<blocks, threads, job.group_count * threads * sizeof(Int), stream->native()>>>(
        job, width);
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

}  // namespace spillway::kernels::array
