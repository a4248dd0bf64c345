// A tile times a vector, or the reduction of its rows.
//
// A block takes eight chunks. It first reads their entries in order, which keeps every lane busy
// and the reads whole however the rows fall, and then adds the terms up from shared memory: a
// thread for each short row, and a warp for each long one.
#pragma once

#include "kernels/sparse/chunk_blocks.cuh"

namespace spillway::kernels::sparse::column {

constexpr int threads = 256;
constexpr int chunks_per_block = 8;
constexpr int items = chunks_per_block * TileShape::chunk_items;
constexpr int longest_short_row = 32;

template <class T, class Total, bool Multiplies>
__global__ void __launch_bounds__(threads, 6)
    fold_blocks(const __grid_constant__ Table<RowFold<T, Total>> table) {
  using Job = RowFold<T, Total>;
  using State = typename Job::State;
  __shared__ T terms[items];
  __shared__ short ends[items + 2];
  __shared__ short long_rows[items / longest_short_row];
  __shared__ int long_count;
  const Job& job = table.jobs[blockIdx.y];
  const Pattern& pattern = job.pattern;
  if (blockIdx.x * chunks_per_block >= pattern.chunks) return;
  const Reduction reduction = Multiplies ? Reduction::sum : job.reduction;
  const Share share(pattern, blockIdx.x, chunks_per_block);
  const int first_row = share.first_row, rows = share.rows;
  const int first = share.first, count = share.count;

  // Lanes past the last entry read a cell too, which must lie within the dense block.
  const int idle_column = job.dense_offset < 0 ? static_cast<int>(-job.dense_offset) : 0;

  // The requests that a processor can send to the L2 cache set the pace. So the entries are
  // rotated among the threads, until a warp's lie in the fewest lines.
  const auto entry_at = [&](int turn) {
    return static_cast<int>((turn * threads + threadIdx.x - first % 32) % items);
  };

  // Entries are read once and results written once, so they must not push the vector out of the
  // cache.
  int columns[items / threads];
#pragma unroll
  for (int turn = 0; turn < items / threads; ++turn) {
    const int i = entry_at(turn);
    if (Multiplies) columns[turn] = i < count ? __ldcs(pattern.columns + first + i) : idle_column;
  }
  share.list_ends(pattern, ends, threads);
#pragma unroll
  for (int turn = 0; turn < items / threads; ++turn) {
    const int i = entry_at(turn);
    const T value = i < count ? __ldcs(job.values + first + i) : T{};
    terms[i] = Multiplies ? times(value, __ldg(job.dense + columns[turn])) : value;
  }
  if (threadIdx.x == 0) long_count = 0;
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
    } else if constexpr (Multiplies) {
      __stcs(job.result + first_row + row, static_cast<Total>(total));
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

/// The tiles all have a dense operand, or none has.
template <class T, class Total>
void launch(cudaStream_t stream, const std::vector<RowFold<T, Total>>& jobs) {
  const auto table = table_of(jobs);
  constexpr bool can_multiply = is_real<T> && !RowFold<T, Total>::is_scaled;
  const auto kernel =
      jobs[0].dense != nullptr ? fold_blocks<T, Total, can_multiply> : fold_blocks<T, Total, false>;
  kernel<<<dim3(most_blocks(jobs, chunks_per_block), jobs.size()), threads, 0, stream>>>(table);
  add_carries(stream, jobs, chunks_per_block);
}

}  // namespace spillway::kernels::sparse::column
