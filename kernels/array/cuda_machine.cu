#include <algorithm>

#include "kernels/array/algorithms.hpp"
#include "kernels/array/calls.hpp"
#include "kernels/machine/cuda_machine.cuh"

namespace spillway::kernels::array {

// Not in an unnamed namespace: nvcc must be able to name the types that device lambdas come from.
namespace gpu {

/// Shared memory leaves room for few threads, so each loads many lines while it adds others.
constexpr int ahead = 16;

template <class T>
struct Batch {
  int groups[ahead];
  T cells[ahead];
};

/// A thread has one column, every `slots`th line of its chunk, and sums of its own for all groups,
/// so nothing is atomic. `width` columns lie side by side.
template <class T>
__global__ void sum_groups(const GroupJob<T> job, int width) {
  using S = Running<T>;
  extern __shared__ Int room[];
  S* sums = reinterpret_cast<S*>(room);
  const int threads = blockDim.x;
  const int slots = threads / width;
  const int slot = threadIdx.x / width;
  const Index first_col = Index{blockIdx.x} * width;
  const Index col = first_col + threadIdx.x % width;
  S* own = sums + threadIdx.x;
  for (int group = 0; group < job.group_count; ++group) own[group * threads] = 0;

  // Lines past the end read the last one again, so that no load waits behind a branch.
  const int end = static_cast<int>(min(job.lines, (blockIdx.y + 1) * job.chunk_lines));
  const int first = slot < slots && col < job.length ? blockIdx.y * job.chunk_lines + slot : end;
  const Index* names = &job.groups(0, 0);
  const T* column = &job.from(0, min(col, job.length - 1));
  const auto name_step = static_cast<int>(job.groups.strides.row);
  const auto cell_step = static_cast<int>(job.from.strides.row);
  const auto load = [&](Batch<T>& batch, int line) {
#pragma unroll
    for (int i = 0; i < ahead; ++i) {
      const int at = min(line + i * slots, end - 1);
      batch.groups[i] = static_cast<int>(__ldg(names + Index{at} * name_step));
      batch.cells[i] = __ldg(column + Index{at} * cell_step);
    }
  };
  const auto add = [&](const Batch<T>& batch, int line) {
#pragma unroll
    for (int i = 0; i < ahead; ++i) {
      S& sum = own[batch.groups[i] * threads];
      sum = apply<Operation::add, S>(sum, line + i * slots < end ? batch.cells[i] : T{0});
    }
  };
  Batch<T> even, odd;
  load(even, first);
  for (int line = first; line < end; line += 2 * ahead * slots) {
    load(odd, line + ahead * slots);
    add(even, line);
    load(even, line + 2 * ahead * slots);
    add(odd, line + ahead * slots);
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

/// Adds the chunks' tables. 32 threads share out the chunks of each cell.
template <class T>
__global__ void add_tables(const GroupJob<T> job, Running<T>* to) {
  using S = Running<T>;
  __shared__ S parts[32][33];
  const Index cells = job.group_count * job.length;
  const Index cell = min(Index{blockIdx.x} * 32 + threadIdx.x, cells - 1);
  S total = 0;
#pragma unroll 8
  for (int chunk = threadIdx.y; chunk < job.chunks; chunk += 32) {
    total = apply<Operation::add>(total, __ldg(job.tables + chunk * cells + cell));
  }
  parts[threadIdx.y][threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.y != 0 || Index{blockIdx.x} * 32 + threadIdx.x >= cells) return;
  for (int i = 1; i < 32; ++i) total = apply<Operation::add>(total, parts[i][threadIdx.x]);
  to[cell] = total;
}

struct Machine : CudaMachine {
  template <class T>
  void add_chunks(const GroupJob<T>& job, Running<T>* to) {
    const Index blocks = device::ceil_div<Index>(job.group_count * job.length, 32);
    add_tables<<<blocks, dim3(32, 32), 0, stream->native()>>>(job, to);
  }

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
