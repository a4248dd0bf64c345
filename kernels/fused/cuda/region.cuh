// What generated kernels are built from. NVRTC compiles this; see `Geometry` for the layout.
#pragma once

#include "kernels/fused/cuda/folds.cuh"
#include "kernels/fused/cuda/region_job.hpp"
#include "kernels/machine/unrolled.cuh"
#include "kernels/types/random.hpp"
#include "kernels/types/reducers.hpp"

namespace spillway::kernels::cuda {

using Index = Int;
#define SPILLWAY_ALIAS(name, Cell, ...) using name = Cell;
SPILLWAY_CONVERTED_TYPES(SPILLWAY_ALIAS)
#undef SPILLWAY_ALIAS

enum class Access { packed, unit_stride, strided };

__device__ __forceinline__ int quarter_at(const RegionQuarters& quarters, int row, int col) {
  return (row >= quarters.row ? 2 : 0) + (col >= quarters.col ? 1 : 0);
}

struct RowSpan {
  int begin, end;
};

struct RegionInput {
  __device__ RegionInput(const void* first, const RegionStrides& strides, int = 0, int = 0)
      : cells(first), row_stride(strides.row), col_stride(strides.col) {}
  /// The part that holds a cell.
  __device__ RegionInput(const void* const (&firsts)[4], const RegionQuarters& quarters,
                         int row = 0, int col = 0)
      : RegionInput(static_cast<const char*>(firsts[quarter_at(quarters, row, col)]) -
                        quarters.skipped_bytes[quarter_at(quarters, row, col)],
                    quarters.parts[quarter_at(quarters, row, col)]) {}

  const void* cells;
  int row_stride, col_stride;
};

template <class T, int Count>
struct alignas(sizeof(T) * Count) Pack {
  T cells[Count];
};

template <class T>
__device__ __forceinline__ T* in_global_memory(T* address) {
  __builtin_assume(__isGlobal(address));
  return address;
}

/// A block has at most 2^30 cells, so 32 bits hold any place in it, or in two side by side.
template <class T>
__device__ __forceinline__ T* cell_in(T* first, unsigned row, unsigned row_stride, unsigned rest) {
  return in_global_memory(first) + (row * row_stride + rest);
}

template <class T>
__device__ __forceinline__ T cell_at(const RegionInput& input, int row, unsigned col) {
  return *cell_in(static_cast<const T*>(input.cells), row, input.row_stride,
                  col * input.col_stride);
}

/// Of a product's operand, or of what adjusts one.
template <class T, class Input>
__device__ __forceinline__ T cell_of(const Input& input, int row, int col) {
  const T* cells = in_global_memory(static_cast<const T*>(input.cells));
  return cells[Int{row} * input.row_stride + Int{col} * input.col_stride];
}

/// Moves the rows that a thread has loaded up by one.
template <class T, int Rows>
__device__ __forceinline__ void move_up(T (&rows)[Rows]) {
  EACH(row, Rows - 1) memcpy(&rows[row], &rows[row + 1], sizeof(T));
}

/// A thread's share of its chunk. Rows and columns past the edge read valid cells again, so loads
/// need no branches; only what is kept is masked. If it `SpansRows`, a chunk is as wide as the
/// block, whose edge then lies in the last slot.
template <int Lanes, int Slots, int Width, int Unroll, bool SpansRows = false>
struct ThreadShare {
  static constexpr int cells = Slots * Width;
  static constexpr int unroll = Unroll;
  static constexpr int groups = region_threads / Lanes;
  static constexpr int step = groups * Unroll;

  const RegionFrame& frame;
  RegionOrigin origin;
  int lane, group, row_chunk, col_chunk, first_row, end_row, cols;
  mutable int side = 0;  ///< See `across_warps`.

  __device__ ThreadShare(const RegionFrame& job, RegionOrigin corner)
      : frame(job),
        origin(corner),
        lane(threadIdx.x % Lanes),
        group(threadIdx.x / Lanes),
        row_chunk(SpansRows ? blockIdx.x : blockIdx.x / job.col_chunks),
        col_chunk(SpansRows ? 0 : blockIdx.x % job.col_chunks),
        first_row(row_chunk * job.chunk_rows),
        end_row(min(job.rows, first_row + job.chunk_rows)),
        cols(job.cols) {}

  __device__ int row(int base, int turn) const { return base + turn * groups + group; }
  __device__ int safe_row(int base, int turn) const { return min(row(base, turn), end_row - 1); }
  __device__ int col(int cell, int of_lane) const {
    return ((col_chunk * Slots + cell / Width) * Lanes + of_lane) * Width + cell % Width;
  }
  __device__ int col(int cell) const { return col(cell, lane); }
  __device__ bool has(int cell) const {
    return (SpansRows && cell / Width < Slots - 1) || col(cell / Width * Width) < cols;
  }
  /// The first column that it loads for a slot.
  __device__ int safe_col(int slot) const {
    return SpansRows && slot < Slots - 1 ? col(slot * Width) : min(col(slot * Width), cols - Width);
  }

  template <class T>
  __device__ T load(const RegionInput& input, int row) const {
    return cell_at<T>(input, row, 0);
  }

  template <Access How, class T>
  __device__ void load(T (&to)[cells], const RegionInput& input, int row) const {
    if constexpr (How == Access::strided) {
      EACH(cell, cells) to[cell] = cell_at<T>(input, row, safe_col(cell / Width) + cell % Width);
    } else {
      constexpr int width = How == Access::packed ? Width : 1;
      const T* from =
          cell_in(static_cast<const T*>(input.cells), row, input.row_stride, safe_col(0));
      EACH(i, cells / width) {
        const T* first = from + (safe_col(i * width / Width) - safe_col(0)) + i * width % Width;
        const auto pack = *reinterpret_cast<const Pack<T, width>*>(first);
        EACH(j, width) to[i * width + j] = pack.cells[j];
      }
    }
  }

  /// The part of an input that holds most of this thread's cells. It narrows `within` to the rows
  /// that lie wholly in that part.
  __device__ RegionInput main_part(const void* const (&firsts)[4], const RegionQuarters& quarters,
                                   RowSpan& within) const {
    const int middle = (first_row + end_row) / 2;
    if (middle < quarters.row) {
      within.end = min(within.end, quarters.row);
    } else {
      within.begin = max(within.begin, quarters.row);
    }
    if (safe_col(0) < quarters.col && safe_col(Slots - 1) + Width > quarters.col) within.end = 0;
    return {firsts, quarters, middle, safe_col(0)};
  }

  __device__ bool leaves(const RowSpan& within, int base) const {
    return base < within.begin || min(base + step, end_row) > within.end;
  }

  /// Looks each cell's part up.
  template <class T>
  __device__ void load_across(T (&to)[cells], const void* const (&firsts)[4],
                              const RegionQuarters& quarters, int row) const {
    EACH(cell, cells) {
      load_across(to[cell], firsts, quarters, row, safe_col(cell / Width) + cell % Width);
    }
  }

  template <class T>
  __device__ void load_across(T& to, const void* const (&firsts)[4], const RegionQuarters& quarters,
                              int row, int column = 0) const {
    to = cell_at<T>({firsts, quarters, row, column}, row, column);
  }

  /// Reads a step's cells of a transposed input down their columns. `turn` must follow.
  template <class T>
  __device__ void load_down(T (&to)[Unroll][cells], const RegionInput& input, int base) const {
    const int row = min(base + static_cast<int>(threadIdx.x % step), end_row - 1);
    EACH(i, Unroll * cells) {
      const int column = col_chunk * Lanes * cells + column_down(i);
      to[i / cells][i % cells] = cell_at<T>(input, row, min(column, cols - 1));
    }
  }

  /// Hands those cells to the threads that they belong to, through shared memory.
  template <class T>
  __device__ void turn(T (&values)[Unroll][cells]) const {
    auto* tile = shared_memory<T[step + 1]>();
    EACH(i, Unroll * cells) tile[column_down(i)][threadIdx.x % step] = values[i / cells][i % cells];
    __syncthreads();
    EACH(turn, Unroll) EACH(cell, cells) {
      values[turn][cell] = tile[col(cell) - col_chunk * Lanes * cells][row(0, turn)];
    }
    __syncthreads();
  }

  static __device__ int column_down(int i) {
    return i * (region_threads / step) + threadIdx.x / step;
  }

  /// Starts the rows of some later steps on their way to the L2 cache, which takes no registers.
  template <class T, int Steps, class Firsts, class Strides>
  __device__ void prefetch(const Firsts& firsts, const Strides& strides, int base) const {
    constexpr int line_cells = 128 / sizeof(T);
    constexpr int lines = (Lanes * cells + line_cells - 1) / line_cells;
    EACH(i, (Steps * step * lines + region_threads - 1) / region_threads) {
      const int index = i * region_threads + threadIdx.x;
      const int row = base + index / lines;
      const int column = col_chunk * Lanes * cells + index % lines * line_cells;
      if (index >= Steps * step * lines || row >= end_row || column >= cols) continue;
      const RegionInput input(firsts, strides, row, column);
      const T* cell = cell_in(static_cast<const T*>(input.cells), row, input.row_stride, column);
      asm volatile("prefetch.global.L2 [%0];" ::"l"(cell));
    }
  }

  template <Access, class T>
  __device__ void store(void* block, int row, T value) const {
    T* to = cell_in(static_cast<T*>(block), row, frame.narrow_stride, 0);
    if (row < end_row && lane == 0) *to = value;
  }

  template <Access How, class T>
  __device__ void store(void* block, int row, const T (&values)[cells]) const {
    store_row<How>(cell_in(static_cast<T*>(block), row, frame.wide_stride, col(0)), values,
                   row < end_row);
  }

  /// `to` is where its first cell goes.
  template <Access How, class T>
  __device__ void store_row(T* to, const T (&values)[cells], bool wanted) const {
    constexpr int width = How == Access::packed ? Width : 1;
    EACH(i, cells / width) {
      Pack<T, width> pack;
      EACH(j, width) pack.cells[j] = values[i * width + j];
      T* first = to + i * width / Width * Lanes * Width + i * width % Width;
      if (wanted && has(i * width)) *reinterpret_cast<Pack<T, width>*>(first) = pack;
    }
  }

  __device__ Int position(int row, int column, Int row_step, Int col_step) const {
    return (origin.row + row) * row_step + (origin.col + column) * col_step;
  }

  template <class R, class T>
  __device__ typename R::State reduce_row(const T (&values)[cells]) const {
    typename R::State state = R::start();
    if constexpr (is_position<R>) {
      T best = values[0];
      int its_cell = 0;
      EACH(cell, cells) {
        if (cell == 0 || !has(cell) || !R::replaces(best, values[cell])) continue;
        best = values[cell];
        its_cell = cell;
      }
      if (has(0)) state = {best, origin.col + col(its_cell)};
    } else if constexpr (is_variance<R>) {
      return deviations(values);
    } else if constexpr (is_exp_tail<R>) {
      return powers_below_top(values);
    } else {
      EACH(cell, cells) {
        if (has(cell)) InRow<R>::add(state, values[cell], origin.col + col(cell));
      }
    }
    return along_row<InRow<R>>(state);
  }

  template <class R>
  __device__ typename R::State along_row(typename R::State state) const {
    return across_warps<R>(fold<R, 1, (Lanes < 32 ? Lanes : 32)>(state));
  }

  /// Merges the states of a row's warps. Calls take turns on two buffers, so one barrier will do.
  template <class R>
  __device__ typename R::State across_warps(typename R::State state) const {
    if constexpr (Lanes > 32) {
      __shared__ typename R::State buffers[2][region_threads / 32];
      auto* states = buffers[side ^= 1] + group * (Lanes / 32);
      if (lane % 32 == 0) states[lane / 32] = state;
      __syncthreads();
      state = states[0];
      EACH(i, Lanes / 32 - 1) state = R::merge(state, states[i + 1]);
    }
    return state;
  }

  /// The lanes share one pivot, so their sums merely add up. Any cell will do for `float`, which
  /// leaves bits to spare. For `double` a first pass moves it near the mean, by a number of few
  /// bits, so that small integers stay exact.
  template <class T>
  __device__ typename Variance<T>::State deviations(const T (&values)[cells]) const {
    const int count = min(Lanes * cells, cols - col(0, 0));
    double pivot = across_warps<Leftmost>(__shfl_sync(~0U, values[0], 0, Lanes < 32 ? Lanes : 32));
    if constexpr (sizeof(T) == 8) {
      double total = 0;
      EACH(cell, cells) total += has(cell) ? values[cell] - pivot : 0;
      const double shift =
          along_row<InRow<Reducer<Reduction::sum, double>>>(total) * __frcp_rn(count);
      if (isfinite(shift)) pivot += __hiloint2double(__double2hiint(shift) & ~0xfff, 0);
    }
    double sum = 0;
    double squares = 0;
    EACH(cell, cells) {
      if (!has(cell)) continue;
      const double deviation = values[cell] - pivot;
      sum += deviation;
      squares = fma(deviation, deviation, squares);
    }
    const TwoSums::State all = along_row<TwoSums>({sum, squares});
    return {static_cast<double>(count), pivot, all.first, all.second};
  }

  /// Likewise the lanes share their highest cell.
  template <class T>
  __device__ typename ExpTail<T>::State powers_below_top(const T (&values)[cells]) const {
    const T top = reduce_row<Reducer<Reduction::max, T>>(values);
    double below = 0;
    int ties = 0;
    EACH(cell, cells) {
      const T power = exp(values[cell] - top);
      below += has(cell) && values[cell] != top ? power : 0;
      ties += has(cell) && values[cell] == top;
    }
    const TwoSums::State all = along_row<TwoSums>({below, static_cast<double>(ties)});
    return {top, all.first + (all.second - 1)};
  }

  template <class R>
  __device__ void close_row(void* to, int output, int row, typename R::State state,
                            double divisor) const {
    if (row >= end_row || lane != 0) return;
    deliver<R>(to, Int{col_chunk} * frame.rows + row, state, finishes(output), divisor);
  }

  template <class R>
  __device__ void close_cols(void* to, int output, const typename R::State (&states)[cells],
                             double divisor) const {
    // Stored one by one, a wide row's states would each write a part of the same sectors. Narrower
    // rows have too few to gain, and packing them makes the compiler's main loop a tenth slower.
    if constexpr (Lanes == region_threads) {
      auto* parts = cell_in(static_cast<typename R::State*>(to), row_chunk, cols, col(0));
      if (!finishes(output)) return store_row<Access::packed>(parts, states, true);
    }
    EACH(cell, cells) {
      const typename R::State state = fold<R, Lanes, region_threads, false>(states[cell]);
      if (group != 0 || !has(cell)) continue;
      deliver<R>(to, Int{row_chunk} * cols + col(cell), state, finishes(output), divisor);
    }
  }

  template <class R>
  __device__ void close_whole(void* to, int output, typename R::State state, double divisor) const {
    state = fold<R, 1, region_threads, false>(state);
    if (threadIdx.x == 0) deliver<R>(to, blockIdx.x, state, finishes(output), divisor);
  }

  __device__ bool finishes(int output) const { return (frame.finished >> output & 1U) != 0; }
};

}  // namespace spillway::kernels::cuda
