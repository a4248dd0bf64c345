// Sums by group, for a table of blocks at once. Nothing is atomic, so the order of each sum follows
// from its block's shape and groups alone.
#include <algorithm>

#include "device/cuda/cuda_stream.hpp"
#include "kernels/array/group_job.hpp"
#include "kernels/machine/unrolled.cuh"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::array {
namespace {

using device::ceil_div;

constexpr std::size_t table_size = 32;

/// `blockIdx.y` is a chunk, and `blockIdx.z` a job.
template <class T>
struct Table {
  GroupJob<T> jobs[table_size];
  int length, group_count;
};

/// Shared memory leaves room for few threads, so each loads many lines while it adds others.
constexpr int ahead = 16;

template <class T>
struct Batch {
  int groups[ahead];
  T cells[ahead];
};

/// A thread has one column, every `slots`th line of its chunk, and sums of its own for all groups.
template <class T>
__global__ void sum_short_lines(const __grid_constant__ Table<T> table) {
  using S = Running<T>;
  extern __shared__ Int room[];
  const GroupJob<T>& job = table.jobs[blockIdx.z];
  if (blockIdx.y >= job.chunks) return;
  S* sums = reinterpret_cast<S*>(room);
  const int threads = blockDim.x;
  const int width = table.length;
  const int slots = threads / width;
  const int slot = threadIdx.x / width;
  S* own = sums + threadIdx.x;
  for (int group = 0; group < table.group_count; ++group) own[group * threads] = 0;

  // Lines past the end read the last one again, so that no load waits behind a branch.
  const int end = min(Index{job.lines}, Index{blockIdx.y + 1} * job.chunk_lines);
  const int first = slot < slots ? blockIdx.y * job.chunk_lines + slot : end;
  const Index* names = &job.groups(0, 0);
  const T* column = &job.from(0, threadIdx.x % width);
  const auto name_step = static_cast<int>(job.groups.strides.row);
  const auto cell_step = static_cast<int>(job.from.strides.row);
  const auto load = [&](Batch<T>& batch, int line) {
    EACH(i, ahead) {
      const int at = min(line + i * slots, end - 1);
      batch.groups[i] = static_cast<int>(__ldg(names + Index{at} * name_step));
      batch.cells[i] = __ldg(column + Index{at} * cell_step);
    }
  };
  const auto add = [&](const Batch<T>& batch, int line) {
    EACH(i, ahead) {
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

  const int cells = table.group_count * width;
  for (int cell = threadIdx.x; cell < cells; cell += threads) {
    const int group = cell / width;
    S total = 0;
    // Each group starts at another slot, and so in another bank.
    for (int i = 0, at = group % slots; i < slots; ++i, at = at + 1 == slots ? 0 : at + 1) {
      total = apply<Operation::add>(total, sums[group * threads + at * width + cell % width]);
    }
    job.tables[blockIdx.y * cells + cell] = total;
  }
}

constexpr int warps = 8;
constexpr int most_groups = SumGroups::most_groups;
static_assert(most_groups < 32 * warps, "a thread counts each group");

/// A chunk's lines, stably sorted by group. All threads of a block sort together.
struct SortedLines {
  struct alignas(4) Entry {
    short group, line;
  };

  Entry entries[SumGroups::longest_wide_chunk];
  /// Aligned, or a load of four would take in a neighbour that another thread is writing.
  alignas(16) int totals[most_groups];
  int starts[most_groups + 1];           ///< Of each group's entries, and their end.
  short counts[warps][most_groups + 1];  ///< The last is for places past the end.

  __device__ void sort(const Index* names, Index name_step, int count, int group_count) {
    constexpr int most_rounds = SumGroups::longest_wide_chunk / (32 * warps);
    const int lane = threadIdx.x % 32;
    const int rounds = (count + 32 * warps - 1) / (32 * warps);
    const int first = threadIdx.x / 32 * rounds * 32 + lane;
    short* own = counts[threadIdx.x / 32];
    int groups[most_rounds], ranks[most_rounds];
    EACH(i, most_rounds) {
      const int line = first + 32 * i;
      // A group's number fits the low word.
      const auto* name = reinterpret_cast<const int*>(names + line * name_step);
      groups[i] = i < rounds && line < count ? __ldg(name) : group_count;
    }
    for (int group = lane; group <= group_count; group += 32) own[group] = 0;
    EACH(i, most_rounds) {
      if (i >= rounds) break;
      const unsigned alike = __match_any_sync(~0U, groups[i]);
      __syncwarp();
      ranks[i] = own[groups[i]] + __popc(alike & ((1U << lane) - 1));
      __syncwarp();
      if (alike >> lane == 1) own[groups[i]] = ranks[i] + 1;
    }
    __syncthreads();
    add_up_counts(group_count);
    EACH(i, most_rounds) {
      if (groups[i] == group_count) break;
      entries[starts[groups[i]] + own[groups[i]] + ranks[i]] = {static_cast<short>(groups[i]),
                                                                static_cast<short>(first + 32 * i)};
    }
    __syncthreads();
  }

 private:
  /// Sets `starts`, and turns each count into the sum of those of earlier warps.
  __device__ void add_up_counts(int group_count) {
    const int group = threadIdx.x;
    if (group < group_count) {
      int total = 0;
      EACH(warp, warps) {
        const int count = counts[warp][group];
        counts[warp][group] = total;
        total += count;
      }
      totals[group] = total;
    }
    __syncthreads();
    if (group <= group_count) {
      int start = 0;
      for (int earlier = 0; earlier < group; ++earlier) start += totals[earlier];
      starts[group] = start;
    }
    __syncthreads();
  }
};

/// A block of threads has 32 x `Cells` columns of a chunk. Its warps take equal shares of the
/// sorted lines, however uneven the groups, and add them up in registers. A group's sum is
/// completed by the warp in whose share it starts.
template <class T, int Cells>
__global__ void __launch_bounds__(32 * warps, Cells == 2 ? 3 : 2)
    sum_long_lines(const __grid_constant__ Table<T> table) {
  using S = Running<T>;
  constexpr int together = sizeof(T) * Cells > 8 ? 8 : 12;
  __shared__ SortedLines sorted;
  __shared__ S handed_back[warps][Cells][32];
  const GroupJob<T>& job = table.jobs[blockIdx.z];
  if (blockIdx.y >= job.chunks) return;
  const int first_line = blockIdx.y * job.chunk_lines;
  const int count = max(0, min(job.chunk_lines, job.lines - first_line));
  sorted.sort(&job.groups(first_line, 0), job.groups.strides.row, count, table.group_count);

  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const int first_col = blockIdx.x * 32 * Cells + lane;
  const int share = (count + warps - 1) / warps;
  const int begin = warp * share;
  const int end = min(count, begin + share);
  S* const rows = job.tables + Index{blockIdx.y} * table.group_count * table.length + first_col;
  S sums[Cells] = {};
  const auto write = [&](int group) {
    EACH(cell, Cells) {
      if (first_col + 32 * cell < table.length) {
        rows[Index{group} * table.length + 32 * cell] = sums[cell];
      }
    }
  };
  const auto hand_back = [&] { EACH(cell, Cells) handed_back[warp][cell][lane] = sums[cell]; };
  for (int group = warp; group < table.group_count; group += warps) {
    if (sorted.totals[group] == 0) write(group);
  }

  const auto cell_step = static_cast<int>(job.from.strides.row);
  const T* columns[Cells];
  EACH(cell, Cells) {
    columns[cell] = &job.from(first_line, min(first_col + 32 * cell, table.length - 1));
  }
  int group = begin < end ? sorted.entries[begin].group : 0;
  bool started_earlier = begin < end && sorted.starts[group] < begin;
  for (int first = begin; first < end; first += together) {
    // Places past the end read the last line again, so that no load waits behind a branch.
    T cells[together][Cells];
    EACH(i, together) {
      const Index offset = Index{sorted.entries[min(first + i, end - 1)].line} * cell_step;
      EACH(cell, Cells) cells[i][cell] = __ldcs(columns[cell] + offset);
    }
    EACH(i, together) {
      const int next = sorted.entries[min(first + i, end - 1)].group;
      if (next != group) {
        started_earlier ? hand_back() : write(group);
        EACH(cell, Cells) sums[cell] = 0;
        group = next;
        started_earlier = false;
      }
      EACH(cell, Cells) {
        sums[cell] = apply<Operation::add, S>(sums[cell], first + i < end ? cells[i][cell] : T{0});
      }
    }
  }
  if (started_earlier) hand_back();
  __syncthreads();
  if (begin >= end || started_earlier) return;
  for (int later = warp + 1; later * share < sorted.starts[group + 1]; ++later) {
    EACH(cell, Cells)
    sums[cell] = apply<Operation::add>(sums[cell], handed_back[later][cell][lane]);
  }
  write(group);
}

constexpr int adding_threads = 256;

/// How many threads share out the chunks of each cell.
__host__ __device__ int adders_for(int chunks) { return chunks <= 16 ? 1 : 8; }

/// Adds the chunks' tables.
template <class T>
__global__ void add_tables(const __grid_constant__ Table<T> table) {
  using S = Running<T>;
  __shared__ S parts[adding_threads];
  const GroupJob<T>& job = table.jobs[blockIdx.z];
  const Index cells = Index{table.group_count} * table.length;
  const int adders = adders_for(job.chunks);
  const int lanes = adding_threads / adders;
  if (job.chunks == 1 || Index{blockIdx.x} * lanes >= cells) return;
  const Index own = Index{blockIdx.x} * lanes + threadIdx.x % lanes;
  const Index cell = min(own, cells - 1);
  S total = 0;
#pragma unroll 8
  for (int chunk = threadIdx.x / lanes; chunk < job.chunks; chunk += adders) {
    total = apply<Operation::add>(total, __ldg(job.tables + chunk * cells + cell));
  }
  parts[threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.x >= lanes || own >= cells) return;
  for (int i = 1; i < adders; ++i) {
    total = apply<Operation::add>(total, parts[i * lanes + threadIdx.x]);
  }
  job.to[cell] = total;
}

template <class T>
void launch_table(cudaStream_t stream, const Launch* launches, std::size_t count) {
  const auto& problem = launches->arguments_as<SumGroups>();
  Table<T> table{{}, static_cast<int>(problem.lines.length), static_cast<int>(problem.group_count)};
  int chunks = 1;
  for (std::size_t i = 0; i < count; ++i) {
    table.jobs[i] = GroupJob<T>(launches[i]);
    chunks = std::max(chunks, table.jobs[i].chunks);
  }
  const auto grid_for = [&](int cells) {
    return dim3(ceil_div(table.length, 32 * cells), chunks, count);
  };
  if (!problem.is_wide()) {
    const int threads =
        32 * std::clamp<int>(SumGroups::most_groups / table.group_count / 2 * 2, 1, 4);
    sum_short_lines<<<dim3(1, chunks, count), threads, table.group_count * threads * sizeof(Int),
                      stream>>>(table);
  } else if (table.length <= 64) {
    sum_long_lines<T, 2><<<grid_for(2), 32 * warps, 0, stream>>>(table);
  } else {
    sum_long_lines<T, 4><<<grid_for(4), 32 * warps, 0, stream>>>(table);
  }
  if (chunks == 1) return;
  const Index cells = problem.group_count * problem.lines.length;
  const dim3 grid(ceil_div<Index>(cells, adding_threads / adders_for(chunks)), 1, count);
  add_tables<<<grid, adding_threads, 0, stream>>>(table);
}

class GroupSums final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return SumGroups::kernel_name; }
  [[nodiscard]] std::size_t batch_limit() const override { return table_size; }

  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    cudaStream_t native = static_cast<device::CudaStream&>(stream).native();
    for (auto first = batch.begin(); first != batch.end();) {
      const auto& problem = first->arguments_as<SumGroups>();
      const auto last = std::find_if(first, batch.end(), [&](const Launch& launch) {
        const auto& other = launch.arguments_as<SumGroups>();
        return other.type != problem.type || other.group_count != problem.group_count ||
               other.lines.length != problem.lines.length;
      });
      with_type(problem.type,
                [&](auto cell) { launch_table<decltype(cell)>(native, &*first, last - first); });
      first = last;
    }
    device::check(cudaGetLastError(), name());
  }
};

}  // namespace

std::shared_ptr<const device::Kernel> make_cuda_group_sums() {
  return std::make_shared<GroupSums>();
}

}  // namespace spillway::kernels::array
