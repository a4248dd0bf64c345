#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>

#include "device/cuda/status.hpp"
#include "kernels/machine/unrolled.cuh"
#include "kernels/moves/cuda_moves.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::cuda {
namespace {

constexpr int threads = 256;

/// How many neighbouring cells a thread block takes. Its other threads share out the parts.
__host__ __device__ int merge_lanes(const Merge& job) {
  const int most = job.cells >= 65536 || job.count < 8 ? threads : job.count < 64 ? 32 : 8;
  int lanes = 1;
  while (lanes < most && lanes < job.cells) lanes *= 2;
  return lanes;
}

/// In a merge in pairs, a thread loads the parts of this many neighbouring slots at once.
constexpr int slots_per_thread = 8;

/// As `merge_lanes`.
__host__ __device__ int pair_lanes(const MergeJob& job) {
  return job.slots >> 32 != 0   ? 32
         : job.slots >> 16 != 0 ? 64
         : job.slots >> 8 != 0  ? 128
                                : threads;
}

/// From sm_90 on, a kernel may start before the one ahead of it in the stream has ended. Its
/// threads must then call this before they return or touch global memory. It lets the next start
/// early too.
__device__ void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

template <class R>
__global__ void merge_parts(const __grid_constant__ MergeTable table) {
  using State = typename R::State;
  __shared__ State states[threads];
  wait_for_previous_kernel();
  const MergeJob& source = table.jobs[blockIdx.y];
  const Merge& job = source.merge;
  const int lanes = merge_lanes(job);
  const long first = long{blockIdx.x} * lanes;
  if (first >= job.cells) return;
  const long cell = first + threadIdx.x % lanes;

  State state = R::start();
  if (cell < job.cells) {
#pragma unroll 8
    for (int part = threadIdx.x / lanes; part < job.count; part += threads / lanes) {
      const std::byte* cells = source.parts + part * source.step;
      state = R::merge(state, reinterpret_cast<const State*>(cells)[cell]);
    }
  }
  for (int distance = threads / 2; distance >= lanes; distance /= 2) {
    if (threadIdx.x >= distance && threadIdx.x < 2 * distance) states[threadIdx.x] = state;
    __syncthreads();
    if (threadIdx.x < distance) state = R::merge(state, states[threadIdx.x + distance]);
  }
  if (threadIdx.x < lanes && cell < job.cells) {
    deliver<R>(job.to, cell, state, job.finish, job.divisor);
  }
}

template <class R>
__global__ void merge_pairs(const __grid_constant__ MergeTable table) {
  using State = typename R::State;
  __shared__ State states[threads];
  wait_for_previous_kernel();
  const MergeJob& source = table.jobs[blockIdx.y];
  const Merge& job = source.merge;
  const int lanes = pair_lanes(source);
  const long first = long{blockIdx.x} * lanes;
  if (first >= job.cells) return;
  const long cell = first + threadIdx.x % lanes;
  const int way = threadIdx.x / lanes;
  const int slot = way * slots_per_thread;
  const std::uint64_t filled = cell < job.cells ? source.slots >> slot : 0;

  State own[slots_per_thread];
  int part = __popcll(source.slots & ((std::uint64_t{1} << slot) - 1));
#pragma unroll
  for (int i = 0; i < slots_per_thread; ++i) {
    own[i] = R::start();
    if ((filled >> i & 1) == 0) continue;
    const std::byte* cells = source.parts != nullptr ? source.parts + part * source.step
                                                     : table.listed[source.step + part];
    own[i] = reinterpret_cast<const State*>(cells)[cell];
    ++part;
  }
#pragma unroll
  for (int half = 1; half < slots_per_thread; half *= 2) {
#pragma unroll
    for (int i = 0; i < slots_per_thread; i += 2 * half) {
      if ((filled >> (i + half) & 1) != 0) own[i] = R::merge(own[i], own[i + half]);
    }
  }
  State state = own[0];
  for (int half = 1; half * lanes < threads; half *= 2) {
    if (way % (2 * half) == half) states[threadIdx.x] = state;
    __syncthreads();
    if (way % (2 * half) == 0 && (filled >> (half * slots_per_thread) & 1) != 0) {
      state = R::merge(state, states[threadIdx.x + half * lanes]);
    }
  }
  if (way == 0 && cell < job.cells) deliver<R>(job.to, cell, state, job.finish, job.divisor);
}

/// Whether the current device runs a build of the merges that waits for the previous kernel itself.
/// The device's age does not tell, since it may run what was compiled for an older one.
bool merges_wait() {
  thread_local int known_device = -1;
  thread_local bool waits = false;
  int current = 0;
  SPILLWAY_CHECK(cudaGetDevice, &current);
  if (current != known_device) {
    cudaFuncAttributes attributes{};
    SPILLWAY_CHECK(cudaFuncGetAttributes, &attributes, merge_parts<CellSum<double>>);
    waits = attributes.ptxVersion >= 90;
    known_device = current;
  }
  return waits;
}

void launch_table(cudaStream_t stream, PartKind kind, const MergeTable& table, std::size_t count) {
  const bool in_pairs = table.jobs[0].slots != 0;
  dim3 grid(1, count);
  for (std::size_t i = 0; i < count; ++i) {
    const MergeJob& job = table.jobs[i];
    const int lanes = in_pairs ? pair_lanes(job) : merge_lanes(job.merge);
    grid.x = std::max<unsigned>(grid.x, (job.merge.cells - 1) / lanes + 1);
  }
  // A merge is over in less time than it takes to start one.
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid, threads, 0, stream, &early, merges_wait() ? 1U : 0U};
  with_merger(kind, [&](auto reducer) {
    using R = decltype(reducer);
    device::check(cudaLaunchKernelEx(&config, in_pairs ? merge_pairs<R> : merge_parts<R>, table),
                  "launching a merge");
  });
}

/// A thread loads all its cells of a copy before it stores any, which covers the memory's latency.
constexpr int tile_bytes = 64 * threads;
/// Unless it is transposed, it has this many. More would take too many registers for addresses.
constexpr int straight_cells = 8;
/// A transposed tile is 256 bytes long where it is read.
constexpr int turned_cols = 64;

__host__ __device__ bool is_turned(const CopyJob& job) {
  return job.row_stride == 1 && job.col_stride > 1 && job.rows >= 8 && job.cols >= 8;
}

__host__ __device__ unsigned tiles_along(long cells, long side) { return (cells - 1) / side + 1; }

/// Turned tiles start so many rows early, which makes their reads whole lines of the cache.
__host__ __device__ int rows_early(const CopyJob& job, int cell_bytes) {
  return job.rows < 256 ? 0 : reinterpret_cast<std::uintptr_t>(job.from) % 128 / cell_bytes;
}

unsigned tiles_of(const CopyJob& job, int cell_bytes) {
  const int cells = tile_bytes / cell_bytes;
  return is_turned(job) ? tiles_along(job.rows + rows_early(job, cell_bytes), cells / turned_cols) *
                              tiles_along(job.cols, turned_cols)
                        : tiles_along(long{job.rows} * job.cols, straight_cells * threads);
}

/// A transposed source is read down its columns and turned in shared memory, so that both sides of
/// the copy are coalesced.
template <class Cell>
__device__ void copy_turned(const CopyJob& job, const Cell* from, Cell* to, unsigned index) {
  constexpr int own = tile_bytes / sizeof(Cell) / threads;
  constexpr int turned_rows = own * threads / turned_cols;
  __shared__ Cell tile[turned_cols][turned_rows + 1];
  const unsigned across = (job.cols - 1U) / turned_cols + 1;
  const int first_row = index / across * turned_rows - rows_early(job, sizeof(Cell));
  const int first_col = index % across * turned_cols;
  const auto has_row = [&](int row) { return static_cast<unsigned>(first_row + row) < job.rows; };
  const int cols = job.cols - first_col;

  constexpr int cols_at_once = threads / turned_rows;
  const int read_row = threadIdx.x % turned_rows;
  const int read_col = threadIdx.x / turned_rows;
  from += first_row + read_row + (first_col + read_col) * job.col_stride;
  Cell cells[own];
  EACH(i, own) {
    cells[i] = has_row(read_row) && read_col + i * cols_at_once < cols ? *from : 0;
    from += cols_at_once * job.col_stride;
  }
  EACH(i, own) tile[read_col + i * cols_at_once][read_row] = cells[i];
  __syncthreads();

  constexpr int rows_at_once = threads / turned_cols;
  const int row = threadIdx.x / turned_cols;
  const int col = threadIdx.x % turned_cols;
  to += (first_row + row) * job.to_stride + first_col + col;
  EACH(i, own) {
    if (has_row(row + i * rows_at_once) && col < cols) *to = tile[col][row + i * rows_at_once];
    to += rows_at_once * job.to_stride;
  }
}

template <class Cell>
__device__ void copy_straight(const CopyJob& job, const Cell* from, Cell* to, unsigned index) {
  constexpr int own = straight_cells;
  const unsigned cols = job.cols;
  const unsigned first = index * own * threads + threadIdx.x;
  const unsigned count = job.rows * cols;
  const unsigned row = first / cols;
  const unsigned rows_at_once = threads / cols;
  const unsigned cols_at_once = threads % cols;
  // Calls `visit(i, cell)` for the thread's cells on one side, with no division for each.
  const auto walk = [&](auto* cell, long row_stride, long col_stride, const auto& visit) {
    unsigned col = first - row * cols;
    cell += row * row_stride + col * col_stride;
    const long step = rows_at_once * row_stride + cols_at_once * col_stride;
    const long wrapping_step = step + row_stride - cols * col_stride;
    EACH(i, own) {
      if (first + i * threads < count) visit(i, *cell);
      col += cols_at_once;
      cell += col < cols ? step : wrapping_step;
      col -= col < cols ? 0 : cols;
    }
  };
  Cell cells[own];
  walk(from, job.row_stride, job.col_stride, [&](int i, const Cell& cell) { cells[i] = cell; });
  walk(to, job.to_stride, 1, [&](int i, Cell& cell) { cell = cells[i]; });
}

template <class Cell>
__global__ void __launch_bounds__(threads) copy_cells(const __grid_constant__ CopyTable table) {
  int found = 0;
  for (int half = CopyTable::capacity / 2; half > 0; half /= 2) {
    if (found + half < table.count && table.first_tiles[found + half] <= blockIdx.x) found += half;
  }
  const CopyJob& job = table.jobs[found];
  const auto* from = reinterpret_cast<const Cell*>(job.from);
  auto* to = reinterpret_cast<Cell*>(job.to);
  const unsigned index = blockIdx.x - table.first_tiles[found];
  is_turned(job) ? copy_turned(job, from, to, index) : copy_straight(job, from, to, index);
}

}  // namespace

void Merges::add(const Merge& merge, const std::byte* first_part, long step_bytes) {
  make_room(0);
  table_.jobs[jobs_++] = {merge, first_part, step_bytes, 0};
}

void Merges::add_in_pairs(const Merge& merge, const std::byte* const* parts, std::uint64_t slots) {
  const auto gap_before = [&](int part) {
    return reinterpret_cast<std::intptr_t>(parts[part]) -
           reinterpret_cast<std::intptr_t>(parts[part - 1]);
  };
  const long step_bytes = merge.count > 1 ? gap_before(1) : 0;
  int even = 1;
  while (even < merge.count && gap_before(even) == step_bytes) ++even;
  if (even == merge.count) {
    make_room(0);
    table_.jobs[jobs_++] = {merge, parts[0], step_bytes, slots};
    return;
  }

  make_room(merge.count);
  listed_ += merge.count;
  const auto first = static_cast<long>(std::size(table_.listed) - listed_);
  for (int part = 0; part < merge.count; ++part) table_.listed[first + part] = parts[part];
  table_.jobs[jobs_++] = {merge, nullptr, first, slots};
}

void Merges::make_room(std::size_t listed) {
  if ((jobs_ + 1) * sizeof(MergeJob) + (listed_ + listed) * sizeof(void*) > sizeof(table_)) flush();
}

void Merges::flush() {
  listed_ = 0;
  if (jobs_ > 0) launch_table(stream_, kind_, table_, std::exchange(jobs_, 0));
}

void Copies::add(const CopyJob& job) {
  if (jobs_ == CopyTable::capacity) flush();
  table_.jobs[jobs_] = job;
  table_.first_tiles[jobs_++] = tiles_;
  tiles_ += tiles_of(job, static_cast<int>(size_of(type_)));
}

void Copies::flush() {
  if (jobs_ == 0) return;
  table_.count = std::exchange(jobs_, 0);
  const dim3 grid(std::exchange(tiles_, 0));
  void* parameter = &table_;
  with_bits(type_, [&](auto bits) {
    device::check(
        cudaLaunchKernel(copy_cells<decltype(bits)>, grid, threads, &parameter, 0, stream_),
        "launching a copy");
  });
}

}  // namespace spillway::kernels::cuda
