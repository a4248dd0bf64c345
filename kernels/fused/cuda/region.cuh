// What generated kernels are built from. NVRTC compiles this; see `Geometry` for the layout.
#pragma once

#include "kernels/fused/cuda/region_job.hpp"
#include "kernels/machine/unrolled.cuh"
#include "kernels/types/random.hpp"
#include "kernels/types/reducers.hpp"

namespace spillway::kernels::cuda {

using Index = Int;

enum class Access { packed, unit_stride, strided };

struct RegionInput {
  __device__ RegionInput(const void* first, const RegionStrides& strides)
      : cells(first), row_stride(strides.row), col_stride(strides.col) {}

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

template <class State>
__device__ __forceinline__ State exchange(State state, int distance) {
  int words[sizeof(State) / 4];
  memcpy(words, &state, sizeof(State));
  EACH(i, sizeof(State) / 4) words[i] = __shfl_xor_sync(~0U, words[i], distance);
  memcpy(&state, words, sizeof(State));
  return state;
}

/// Merges the states of the threads whose indices differ only in the bits from `Low` up to `High`.
/// All get the same result, because the lower thread is always the left operand. Without `ForAll`,
/// it is promised only to the first `Low` threads of the block.
template <class R, int Low, int High, bool ForAll = true>
__device__ __forceinline__ typename R::State fold(typename R::State state) {
  using State = typename R::State;
#pragma unroll
  for (int distance = Low; distance < High && distance < 32; distance *= 2) {
    const State other = exchange(state, distance);
    const bool upper = (threadIdx.x & distance) != 0;
    state = R::merge(upper ? other : state, upper ? state : other);
  }
  constexpr int stride = Low < 32 ? 32 : Low;
  if constexpr (stride < High) {
    extern __shared__ Pack<Word, 2> shared_memory[];
    auto* states = reinterpret_cast<State*>(shared_memory);
    states[threadIdx.x] = state;
    __syncthreads();
    const int first = threadIdx.x / High * High + threadIdx.x % stride;
    if (ForAll || threadIdx.x < stride) {
      state = states[first];
      EACH(i, High / stride - 1) state = R::merge(state, states[first + (i + 1) * stride]);
    }
    __syncthreads();
  }
  return state;
}

/// A thread's share of its chunk. Rows and columns past the edge read valid cells again, so loads
/// need no branches; only what is kept is masked.
template <int Lanes, int Slots, int Width, int Unroll>
struct ThreadShare {
  static constexpr int cells = Slots * Width;
  static constexpr int unroll = Unroll;
  static constexpr int groups = region_threads / Lanes;
  static constexpr int step = groups * Unroll;

  const RegionFrame& frame;
  RegionOrigin origin;
  int lane, group, row_chunk, col_chunk, first_row, end_row;

  __device__ ThreadShare(const RegionFrame& job, RegionOrigin corner)
      : frame(job),
        origin(corner),
        lane(threadIdx.x % Lanes),
        group(threadIdx.x / Lanes),
        row_chunk(blockIdx.x / job.col_chunks),
        col_chunk(blockIdx.x % job.col_chunks),
        first_row(row_chunk * job.chunk_rows),
        end_row(min(job.rows, first_row + job.chunk_rows)) {}

  __device__ int row(int base, int turn) const { return base + turn * groups + group; }
  __device__ int safe_row(int base, int turn) const { return min(row(base, turn), end_row - 1); }
  __device__ int col(int cell, int of_lane) const {
    return ((col_chunk * Slots + cell / Width) * Lanes + of_lane) * Width + cell % Width;
  }
  __device__ int col(int cell) const { return col(cell, lane); }
  __device__ bool has(int cell) const { return col(cell / Width * Width) < frame.cols; }

  template <class T>
  __device__ T load(const RegionInput& input, int row) const {
    return in_global_memory(static_cast<const T*>(input.cells))[Int{row} * input.row_stride];
  }

  template <Access How, class T>
  __device__ void load(T (&to)[cells], const RegionInput& input, int row) const {
    const T* from = static_cast<const T*>(input.cells) + Int{row} * input.row_stride;
    EACH(slot, Slots) {
      const int first = has(slot * Width) ? col(slot * Width) : 0;
      if constexpr (How == Access::packed) {
        const auto pack = *in_global_memory(reinterpret_cast<const Pack<T, Width>*>(from + first));
        EACH(i, Width) to[slot * Width + i] = pack.cells[i];
      } else {
        const Int stride = How == Access::unit_stride ? 1 : input.col_stride;
        EACH(i, Width) to[slot * Width + i] = *in_global_memory(from + (first + i) * stride);
      }
    }
  }

  /// Starts the rows of a later step on their way to the L2 cache, which takes no registers.
  template <class T>
  __device__ void prefetch(const RegionInput& input, int base) const {
    constexpr int line_cells = 128 / sizeof(T);
    constexpr int lines = (Lanes * cells + line_cells - 1) / line_cells;
    EACH(i, (step * lines + region_threads - 1) / region_threads) {
      const int index = i * region_threads + threadIdx.x;
      const int row = base + index / lines;
      const int column = col_chunk * Lanes * cells + index % lines * line_cells;
      if (index >= step * lines || row >= end_row || column >= frame.cols) continue;
      const T* cell = static_cast<const T*>(input.cells) + Int{row} * input.row_stride + column;
      asm volatile("prefetch.global.L2 [%0];" ::"l"(cell));
    }
  }

  template <class T>
  __device__ void store(void* block, int row, T value) const {
    if (row < end_row && lane == 0) in_global_memory(static_cast<T*>(block))[row] = value;
  }

  template <class T>
  __device__ void store(void* block, int row, const T (&values)[cells]) const {
    store_packs(block, row, values, row < end_row);
  }

  template <class T>
  __device__ void store_packs(void* block, int row, const T (&values)[cells],
                              bool wanted = true) const {
    T* to = static_cast<T*>(block) + Int{row} * frame.cols;
    EACH(slot, Slots) {
      if (!wanted || !has(slot * Width)) continue;
      Pack<T, Width> pack;
      EACH(i, Width) pack.cells[i] = values[slot * Width + i];
      *in_global_memory(reinterpret_cast<Pack<T, Width>*>(to + col(slot * Width))) = pack;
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
    } else {
      EACH(cell, cells) {
        if (has(cell)) R::add(state, values[cell], origin.col + col(cell));
      }
    }
    return fold<R, 1, Lanes>(state);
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
      if (!finishes(output)) return store_packs(to, row_chunk, states);
    }
    EACH(cell, cells) {
      const typename R::State state = fold<R, Lanes, region_threads, false>(states[cell]);
      if (group != 0 || !has(cell)) continue;
      deliver<R>(to, Int{row_chunk} * frame.cols + col(cell), state, finishes(output), divisor);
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
