// What generated kernels for tiles are built from. NVRTC compiles this.
#pragma once

#include "kernels/fused/cuda/region.cuh"
#include "kernels/fused/cuda/tiles/job.hpp"
#include "kernels/product/tiles/pipeline.cuh"

namespace spillway::kernels::cuda {

/// A thread's part of a reduction along one row, whose cells come from left to right.
template <class R, bool IsPosition = is_position<R>>
struct RowFold {
  typename R::State state = R::start();

  __device__ explicit RowFold(int /*first_col*/) {}
  __device__ void add(typename R::Cell x, int /*offset*/) { R::add(state, x, 0); }
  __device__ void end_tile(int /*first_col*/) {}
  __device__ typename R::State close(Int /*origin*/) const { return fold<R, 1, 4>(state); }
};

/// Within a tile it notes only offsets, which are constants.
template <class R>
struct RowFold<R, true> {
  typename R::Cell best = R::start().value;
  int col, its_offset = -1;

  __device__ explicit RowFold(int first_col) : col(first_col) {}
  __device__ void add(typename R::Cell x, int offset) {
    if (!R::replaces(best, x)) return;
    best = x;
    its_offset = offset;
  }
  __device__ void end_tile(int first_col) {
    if (its_offset >= 0) col = first_col + its_offset;
    its_offset = -1;
  }
  __device__ typename R::State close(Int origin) const {
    return fold<R, 1, 4>(typename R::State{best, origin + col});
  }
};

/// A thread's share of its chunk, a tile at a time. Rows and columns past the edge read valid cells
/// again, and only what is kept is masked. Unless it is `Ragged`, the edge cuts no run of cells.
template <class Factor, int Cols, bool Ragged>
struct TileShare {
  using Cell = Factor;
  using Cells = TileCells<Factor, Cols>;
  static constexpr int cols = Cols;
  static constexpr int width = Cells::width;
  static constexpr int slots = Cells::slots;
  /// The eight threads of a warp that have the same columns share out their states.
  static constexpr int col_states = (slots * width + 7) / 8;

  template <class T>
  struct alignas(sizeof(T) * width < 16 ? sizeof(T) * width : 16) Run {
    T cells[width];
  };

  const TileFrame& frame;
  int2 chunk;
  TileRange range;
  int top, left;  ///< Of the present tile.

  __device__ explicit TileShare(const TileFrame& job)
      : frame(job),
        chunk(place_in_bands(blockIdx.x, job.row_chunks, job.col_chunks)),
        range{chunk.x * job.chunk_rows,
              min(job.rows, (chunk.x + 1) * job.chunk_rows),
              chunk.y * job.chunk_cols,
              min(job.cols, (chunk.y + 1) * job.chunk_cols),
              0,
              job.inner},
        top(range.first_row),
        left(range.first_col) {}

  static __device__ int offset(int slot, int i) { return 4 * width * slot + i; }
  __device__ int first_col() const { return left + Cells::col(0); }
  __device__ int col(int slot, int i) const { return first_col() + offset(slot, i); }
  __device__ int row(int turn) const { return top + Cells::row(turn); }
  __device__ bool has_row(int turn) const { return row(turn) < range.end_row; }
  __device__ bool has_col(int slot, int i) const {
    return col(slot, Ragged ? i : 0) < range.end_col;
  }
  __device__ bool leads_row(int turn) const { return has_row(turn) && threadIdx.x % 4 == 0; }

  __device__ Int position(int turn, int column, Int row_step, Int col_step) const {
    return (frame.row_origin + row(turn)) * row_step + (frame.col_origin + column) * col_step;
  }

  template <class T>
  __device__ const T* row_of(const TileOperand& input, int turn) const {
    return in_global_memory(static_cast<const T*>(input.cells)) +
           Int{min(row(turn), range.end_row - 1)} * input.row_stride;
  }

  template <bool Packed, class T>
  __device__ Run<T> load(const T* cells, const TileOperand& input, int slot) const {
    if constexpr (Packed) {
      return *reinterpret_cast<const Run<T>*>(cells + min(col(slot, 0), frame.cols - width));
    } else {
      Run<T> run;
      EACH(i, width)
      run.cells[i] = cells[Int{min(col(slot, i), frame.cols - 1)} * input.col_stride];
      return run;
    }
  }

  /// For an input that is the same in every row: a warp holds the tile's cells, a run to a thread.
  template <class T>
  __device__ Run<T> load_early(const TileOperand& input) const {
    const T* cells = in_global_memory(static_cast<const T*>(input.cells));
    const int first = left + threadIdx.x % 32 * width;
    Run<T> run;
    EACH(i, width) run.cells[i] = cells[Int{min(first + i, frame.cols - 1)} * input.col_stride];
    return run;
  }
  template <class T>
  __device__ Run<T> take(const Run<T>& early, int slot) const {
    Run<T> run;
    const int lane = 4 * slot + threadIdx.x % 4;
    if constexpr (is_half<T>) {
      EACH(i, width) run.cells[i].bits = __shfl_sync(~0U, early.cells[i].bits, lane);
    } else {
      EACH(i, width) run.cells[i] = __shfl_sync(~0U, early.cells[i], lane);
    }
    return run;
  }

  /// Starts the cells of any other input on their way to the L2 cache: those of this tile, or of
  /// the next.
  template <class T, bool OfNext>
  __device__ void prefetch(const TileOperand& input) const {
    const bool wraps = OfNext && left + Cols >= range.end_col;
    const int first = wraps ? range.first_col : left + (OfNext ? Cols : 0);
    if (input.col_stride != 1) return;
    EACH(turn, 2) EACH(line, (Cols * sizeof(T) + 511) / 512) {
      const int its_row = row(turn) + (wraps ? TileShape::rows : 0);
      const int offset = (4 * line + threadIdx.x % 4) * (128 / sizeof(T));
      if (its_row >= range.end_row || offset >= Cols || first + offset >= range.end_col) continue;
      const T* cells = static_cast<const T*>(input.cells) + Int{its_row} * input.row_stride;
      asm volatile("prefetch.global.L2 [%0];" ::"l"(cells + first + offset));
    }
  }

  template <class T>
  __device__ void store(void* block, int turn, T value) const {
    if (leads_row(turn) && chunk.y == 0)
      in_global_memory(static_cast<T*>(block))[row(turn)] = value;
  }

  template <class T>
  __device__ void store(void* block, int turn, int slot, const Run<T>& run) const {
    T* to = in_global_memory(static_cast<T*>(block)) + Int{row(turn)} * frame.cols + col(slot, 0);
    if constexpr (Ragged) {
      EACH(i, width) if (has_row(turn) && has_col(slot, i)) to[i] = run.cells[i];
    } else if (has_row(turn) && has_col(slot, 0)) {
      *reinterpret_cast<Run<T>*>(to) = run;
    }
  }

  template <class R>
  __device__ void close_row(void* to, int output, int turn, const RowFold<R>& own,
                            double divisor) const {
    const typename R::State state = own.close(frame.col_origin);
    if (!leads_row(turn)) return;
    deliver<R>(to, Int{chunk.y} * frame.rows + row(turn), state, finishes(output), divisor);
  }

  /// Takes a thread's part of one column of a tile. The chunk must be one tile wide.
  template <class R>
  __device__ void add_col(typename R::State (&states)[col_states], int slot, int i,
                          typename R::State state) const {
    const int cell = slot * width + i;
    state = fold<R, 4, 32>(state);
    if (threadIdx.x % 32 / 4 == cell % 8) states[cell / 8] = R::merge(states[cell / 8], state);
  }

  template <class R>
  __device__ void close_cols(void* to, int output, const typename R::State (&states)[col_states],
                             double divisor) const {
    EACH(j, col_states) {
      const typename R::State state = fold<R, 32, TileShape::threads, false>(states[j]);
      const int cell = 8 * j + threadIdx.x / 4;
      const int column = range.first_col + Cells::col(cell / width) + cell % width;
      if (threadIdx.x >= 32 || column >= range.end_col) continue;
      deliver<R>(to, Int{chunk.x} * frame.cols + column, state, finishes(output), divisor);
    }
  }

  template <class R>
  __device__ void close_whole(void* to, int output, typename R::State state, double divisor) const {
    state = fold<R, 1, TileShape::threads, false>(state);
    if (threadIdx.x == 0) deliver<R>(to, blockIdx.x, state, finishes(output), divisor);
  }

  __device__ bool finishes(int output) const { return (frame.finished >> output & 1U) != 0; }
};

}  // namespace spillway::kernels::cuda
