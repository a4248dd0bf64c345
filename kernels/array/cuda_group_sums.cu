// Sums by group, for a table of blocks at once. Nothing is atomic, so the order of each sum follows
// from its block's shape alone.
#include <algorithm>

#include "device/cuda/cuda_stream.hpp"
#include "kernels/array/calls.hpp"
#include "kernels/array/group_job.hpp"
#include "kernels/dispatch.hpp"

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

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

constexpr int warps = 4;
/// Lines that a warp searches before it loads those that it found.
constexpr int window = 1024;

/// A warp has one group and 32 x `Cells` columns. It lists that group's lines and adds them up in
/// registers, so there is room for enough warps to keep the memory busy.
template <class T, int Cells>
__global__ void __launch_bounds__(32 * warps)
    sum_long_lines(const __grid_constant__ Table<T> table) {
  using S = Running<T>;
  constexpr int together = sizeof(T) * Cells > 8 ? 8 : 16;
  __shared__ short lists[warps][window];
  const GroupJob<T>& job = table.jobs[blockIdx.z];
  const int lane = threadIdx.x % 32;
  const int share = blockIdx.x * warps + threadIdx.x / 32;
  const int group = share % table.group_count;
  const int first_col = share / table.group_count * 32 * Cells + lane;
  if (blockIdx.y >= job.chunks || first_col - lane >= table.length) return;

  short* list = lists[threadIdx.x / 32];
  const auto name_step = static_cast<int>(job.groups.strides.row);
  const auto cell_step = static_cast<int>(job.from.strides.row);
  const T* columns[Cells];
  EACH(cell, Cells) columns[cell] = &job.from(0, min(first_col + 32 * cell, table.length - 1));
  S sums[Cells] = {};
  const int end = min(Index{job.lines}, Index{blockIdx.y + 1} * job.chunk_lines);
  for (int start = blockIdx.y * job.chunk_lines; start < end; start += window) {
    const int count = min(window, end - start);
    // A group's number fits the low word.
    const auto* names = reinterpret_cast<const int*>(&job.groups(start, 0));
    int found = 0;
    for (int first = lane; first - lane < count; first += 32 * 16) {
      int groups[16];
      EACH(i, 16) groups[i] = __ldg(names + 2 * Index{min(first + 32 * i, count - 1)} * name_step);
      EACH(i, 16) {
        const bool is_mine = groups[i] == group && first + 32 * i < count;
        const unsigned mine = __ballot_sync(~0U, is_mine);
        if (is_mine) list[found + __popc(mine & ((1U << lane) - 1))] = first + 32 * i;
        found += __popc(mine);
      }
    }
    __syncwarp();
    for (int first = 0; first < found; first += together) {
      T cells[together][Cells];
      EACH(i, together) {
        const Index offset = Index{start + list[min(first + i, found - 1)]} * cell_step;
        EACH(cell, Cells)
        cells[i][cell] = first + i < found ? __ldcs(columns[cell] + offset) : T{0};
      }
      EACH(i, together) {
        EACH(cell, Cells) sums[cell] = apply<Operation::add, S>(sums[cell], cells[i][cell]);
      }
    }
    __syncwarp();
  }
  S* row = job.tables + (Index{blockIdx.y} * table.group_count + group) * table.length;
  EACH(cell, Cells) {
    if (first_col + 32 * cell < table.length) row[first_col + 32 * cell] = sums[cell];
  }
}

constexpr int adders = 8;

/// Adds the chunks' tables. A few threads share out the chunks of each cell.
template <class T>
__global__ void add_tables(const __grid_constant__ Table<T> table) {
  using S = Running<T>;
  __shared__ S parts[adders][32];
  const GroupJob<T>& job = table.jobs[blockIdx.z];
  if (job.chunks == 1) return;
  const Index cells = Index{table.group_count} * table.length;
  const Index cell = min(Index{blockIdx.x} * 32 + threadIdx.x, cells - 1);
  S total = 0;
#pragma unroll 8
  for (int chunk = threadIdx.y; chunk < job.chunks; chunk += adders) {
    total = apply<Operation::add>(total, __ldg(job.tables + chunk * cells + cell));
  }
  parts[threadIdx.y][threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.y != 0 || Index{blockIdx.x} * 32 + threadIdx.x >= cells) return;
  for (int i = 1; i < adders; ++i) total = apply<Operation::add>(total, parts[i][threadIdx.x]);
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
    return dim3(ceil_div(ceil_div(table.length, 32 * cells) * table.group_count, warps), chunks,
                count);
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
  const dim3 grid(ceil_div<Index>(problem.group_count * problem.lines.length, 32), 1, count);
  add_tables<<<grid, dim3(32, adders), 0, stream>>>(table);
}

class GroupSums final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return "sum_by_group"; }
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
