// A tile times a vector, or the reduction of its rows.
//
// A block takes eight chunks. It first reads their entries in order, which keeps every lane busy
// and the reads whole however the rows fall, and then adds the terms up from shared memory: a
// thread for each short row, and a warp for each long one.
#pragma once

#include "kernels/sparse/folds.hpp"

namespace spillway::kernels::sparse::column {

constexpr int threads = 256;
constexpr int chunks_per_block = 8;
constexpr int items = chunks_per_block * TileShape::chunk_items;
constexpr int longest_short_row = 32;

template <class State>
__device__ State from_lane_above(State state, int step) {
  if constexpr (std::is_same_v<State, Scaled>) {
    return {from_lane_above(state.value, step), from_lane_above(state.exponent, step)};
  } else {
    return __shfl_down_sync(~0U, state, step);
  }
}

template <class State>
__device__ State fold_warp(Reduction reduction, State total) {
  for (int step = 16; step > 0; step /= 2) {
    total = fold(reduction, total, from_lane_above(total, step));
  }
  return total;
}

__device__ inline Index first_chunk(const Pattern& pattern, Index block) {
  return min(block * chunks_per_block, pattern.chunks);
}

template <class T, class Total, bool Multiplies>
__global__ void __launch_bounds__(threads, 6) fold_blocks(const RowFold<T, Total> job) {
  using Job = RowFold<T, Total>;
  using State = typename Job::State;
  __shared__ T terms[items];
  __shared__ short ends[items + 2];  // Of the block's rows, after a 0. The last is the carry's.
  __shared__ short long_rows[items / longest_short_row];
  __shared__ int long_count;
  const Pattern& pattern = job.pattern;
  const Reduction reduction = Multiplies ? Reduction::sum : job.reduction;
  const Index chunk = first_chunk(pattern, blockIdx.x);
  const Index next_chunk = first_chunk(pattern, blockIdx.x + 1);
  const int first_row = pattern.chunk_rows[chunk];
  const int rows = pattern.chunk_rows[next_chunk] - first_row;
  const int first = pattern.items_before(chunk) - first_row;
  const int count = pattern.items_before(next_chunk) - first_row - rows - first;

  // Lanes past the last entry read a cell too, which must lie within the dense block.
  const int idle_column = job.dense_offset < 0 ? static_cast<int>(-job.dense_offset) : 0;

  // Entries are read once, so they must not push the vector out of the cache.
  int columns[items / threads];
#pragma unroll
  for (int turn = 0; turn < items / threads; ++turn) {
    const int i = turn * threads + threadIdx.x;
    if (Multiplies) columns[turn] = i < count ? __ldcs(pattern.columns + first + i) : idle_column;
  }
#pragma unroll
  for (int turn = 0; turn < items / threads; ++turn) {
    const int i = turn * threads + threadIdx.x;
    const T value = i < count ? __ldcs(job.values + first + i) : T{};
    terms[i] = Multiplies ? times(value, __ldg(job.dense + columns[turn])) : value;
  }
  for (int row = threadIdx.x; row <= rows; row += threads) {
    ends[row + 1] =
        row < rows ? pattern.end_of(first_row + row, first, first + count) - first : count;
  }
  if (threadIdx.x == 0) ends[0] = long_count = 0;
  __syncthreads();

  const auto fold_terms = [&](int begin, int end, int step) {
    State total = Job::start(job.identity);
    for (int i = begin; i < end; i += step) total = fold(reduction, total, Job::state_of(terms[i]));
    return total;
  };
  const auto write = [&](int row, State total) {
    if (row == rows) {
      job.carries[blockIdx.x] = total;
    } else if (row == 0 && blockIdx.x > 0) {
      job.tails()[blockIdx.x] = total;
    } else {
      job.result[first_row + row] = static_cast<Total>(total);
    }
  };
  for (int row = threadIdx.x; row <= rows; row += threads) {
    if (ends[row + 1] - ends[row] > longest_short_row) {
      long_rows[atomicAdd(&long_count, 1)] = row;
    } else {
      write(row, fold_terms(ends[row], ends[row + 1], 1));
    }
  }
  __syncthreads();
  for (int i = threadIdx.x / 32; i < long_count; i += threads / 32) {
    const int row = long_rows[i];
    const State total =
        fold_warp(reduction, fold_terms(ends[row] + threadIdx.x % 32, ends[row + 1], 32));
    if (threadIdx.x % 32 == 0) write(row, total);
  }
}

/// A warp for each block. The one whose block first carries a row adds all of that row's carries.
template <class Job>
__global__ void add_carries(const Job job, Index blocks) {
  const Pattern& pattern = job.pattern;
  const Index block = (Index{blockIdx.x} * threads + threadIdx.x) / 32;
  if (block >= blocks) return;
  const Index row = pattern.chunk_rows[first_chunk(pattern, block + 1)];
  if (row == pattern.box.rows) return;
  if (block > 0 && pattern.chunk_rows[first_chunk(pattern, block)] == row) return;
  const Index ending_block = (pattern.begin_of(row + 1) + row) / items;
  auto total = Job::start(job.identity);
  for (Index i = block + threadIdx.x % 32; i < ending_block; i += 32) {
    total = fold(job.reduction, total, job.carries[i]);
  }
  total = fold_warp(job.reduction, total);
  if (threadIdx.x % 32 != 0) return;
  job.result[row] = Job::continued(job.reduction, total, job.tails()[ending_block]);
}

template <class T, class Total>
void launch(cudaStream_t stream, const RowFold<T, Total>& job) {
  const Index blocks = device::ceil_div<Index>(job.pattern.chunks, chunks_per_block);
  constexpr bool can_multiply = !RowFold<T, Total>::is_scaled;
  const auto kernel =
      job.dense != nullptr ? fold_blocks<T, Total, can_multiply> : fold_blocks<T, Total, false>;
  kernel<<<blocks, threads, 0, stream>>>(job);
  if (blocks == 1) return;
  add_carries<<<device::ceil_div<Index>(32 * blocks, threads), threads, 0, stream>>>(job, blocks);
}

}  // namespace spillway::kernels::sparse::column
