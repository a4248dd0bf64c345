// Thread blocks that each take a few chunks of a tile, and the rows that they share.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/machine/lanes.cuh"
#include "kernels/sparse/folds.hpp"

namespace spillway::kernels::sparse {

constexpr std::size_t most_table_jobs = 8;

/// The tiles of one launch, by `blockIdx.y`.
template <class Job>
struct Table {
  Job jobs[most_table_jobs];
};

template <class Job, std::size_t... Places>
Table<Job> table_of(const std::vector<Job>& jobs, std::index_sequence<Places...> /*all*/) {
  return {{jobs[std::min(Places, jobs.size() - 1)]...}};
}

template <class Job>
Table<Job> table_of(const std::vector<Job>& jobs) {
  return table_of(jobs, std::make_index_sequence<most_table_jobs>{});
}

template <class Job>
Index most_blocks(const std::vector<Job>& jobs, int chunks_per_block) {
  Index chunks = 0;
  for (const Job& job : jobs) chunks = std::max(chunks, job.pattern.chunks);
  return device::ceil_div<Index>(chunks, chunks_per_block);
}

/// A block's entries, and the rows that end among them. One more row may go on into the next block.
struct Share {
  __device__ Share(const Pattern& pattern, Index block, int chunks_per_block) {
    const Index chunk = block * chunks_per_block;
    const Index next_chunk = min(chunk + chunks_per_block, pattern.chunks);
    first_row = pattern.chunk_rows[chunk];
    rows = pattern.chunk_rows[next_chunk] - first_row;
    first = pattern.items_before(chunk) - first_row;
    count = pattern.items_before(next_chunk) - first_row - rows - first;
  }

  /// Counted within the block, as the row is.
  __device__ int end_of(const Pattern& pattern, int row) const {
    if (row >= rows) return count;
    if (!pattern.lists_rows) return __ldcs(pattern.rows + first_row + row + 1) - first;
    return pattern.end_of(first_row + row, first, first + count) - first;
  }

  /// Writes a 0, and then where each row ends, the one that goes on included.
  __device__ void list_ends(const Pattern& pattern, short* ends, int threads) const {
    for (int row = threadIdx.x; row <= rows; row += threads) {
      ends[row + 1] = end_of(pattern, row);
    }
    if (threadIdx.x == 0) ends[0] = 0;
  }

  /// By that list, and counted within the block.
  __device__ int row_of(int entry, const short* ends) const {
    int row = 0;
    for (int step = 1 << (31 - __clz(rows | 1)); step > 0; step /= 2) {
      if (ends[min(row + step, rows + 1)] <= entry) row += step;
    }
    return row;
  }

  int first_row, rows, first, count;
};

/// Each of the first `lanes` lanes gets the fold of those that are a multiple of that above it.
template <class State>
__device__ State fold_warp(Reduction reduction, State total, int lanes = 1) {
  for (int step = 16; step >= lanes; step /= 2) {
    total = fold(reduction, total, of_lane(total, threadIdx.x + step));
  }
  return total;
}

constexpr int carry_threads = 256;

/// A team of `lanes` lanes for each block and as many columns. Those whose block first carries a
/// row add all of that row's carries, with the help of their warp if there are many.
template <class Job>
__global__ void add_block_carries(const __grid_constant__ Table<Job> table, int chunks_per_block,
                                  unsigned warps_per_slab, int lanes) {
  constexpr int few = 4;
  const Job& job = table.jobs[blockIdx.y];
  const Pattern& pattern = job.pattern;
  const unsigned warp = blockIdx.x * (carry_threads / 32) + threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int teams = 32 / lanes;
  const int team = lane / lanes;
  const int block = warp % warps_per_slab * teams + team;
  const Index own_col = Index{warp / warps_per_slab} * lanes + lane % lanes;
  const Index col = min(own_col, job.width - 1);
  const Index chunk = Index{block} * chunks_per_block;

  Index row = 0;
  int end = block;  // The block in which the row ends.
  if (chunk < pattern.chunks) {
    row = pattern.chunk_rows[min(chunk + chunks_per_block, pattern.chunks)];
    if (row < pattern.box.rows && (block == 0 || pattern.chunk_rows[chunk] != row)) {
      end = (pattern.begin_of(row + 1) + row) / (chunks_per_block * TileShape::chunk_items);
    }
  }
  const auto fold_carries = [&](int first, int last, int step) {
    auto total = Job::start(job.identity);
#pragma unroll 8
    for (Index i = first; i < last; i += step) {
      total = fold(job.reduction, total, job.carries[i * job.width + col]);
    }
    return total;
  };
  const bool is_long = end - block > few;
  auto total = fold_carries(block, is_long ? block : end, 1);
  for (unsigned left = __ballot_sync(~0U, is_long && lane % lanes == 0); left != 0;
       left &= left - 1) {
    const int leader = __ffs(left) - 1;
    const auto part = fold_carries(of_lane(block, leader) + team, of_lane(end, leader), teams);
    const auto whole = of_lane(fold_warp(job.reduction, part, lanes), lane % lanes);
    if (team == leader / lanes) total = whole;
  }
  if (end == block || own_col >= job.width) return;
  job.result[row * job.width + col] =
      Job::continued(job.reduction, total, job.tails()[end * job.width + col]);
}

/// Finishes the rows that blocks share. The jobs have one width.
template <class Job>
void add_carries(cudaStream_t stream, const std::vector<Job>& jobs, int chunks_per_block) {
  const Index blocks = most_blocks(jobs, chunks_per_block);
  if (blocks == 1) return;
  int lanes = 1;
  while (lanes < 32 && lanes < jobs[0].width) lanes *= 2;
  const Index warps_per_slab = device::ceil_div<Index>(blocks, 32 / lanes);
  const Index warps = warps_per_slab * device::ceil_div<Index>(jobs[0].width, lanes);
  const dim3 grid(device::ceil_div<Index>(32 * warps, carry_threads), jobs.size());
  add_block_carries<<<grid, carry_threads, 0, stream>>>(table_of(jobs), chunks_per_block,
                                                        warps_per_slab, lanes);
}

}  // namespace spillway::kernels::sparse
