// The last four warps of a block copy slabs into a ring of stages in shared memory.
#pragma once

#include "kernels/machine/unrolled.cuh"
#include "kernels/product/barriers.cuh"
#include "kernels/product/tiles/shape.hpp"
#include "kernels/types/portable.hpp"

namespace spillway::kernels::cuda {

/// The work of one block. Each side begins where a tile or a slab does.
struct TileRange {
  int first_row, end_row, first_col, end_col, first_k, end_k;
};

/// A place in the ring: a slab of each operand, a barrier that says that they have arrived, and one
/// that says that they have been used.
template <class T, int Cols>
struct TileStage {
  static constexpr int count = TileShape::stages;
  static constexpr int bytes = TileShape{sizeof(T), Cols}.stage_bytes();

  int index = 0;
  unsigned parity = 0;

  static __device__ unsigned first() {
    extern __shared__ __align__(128) char tile_memory[];
    return static_cast<unsigned>(__cvta_generic_to_shared(tile_memory)) + TileShape::reserved_bytes;
  }
  __device__ unsigned left() const { return first() + index * bytes; }
  __device__ unsigned right() const { return left() + TileShape::left_slab_bytes; }
  __device__ unsigned full() const { return first() + count * bytes + 16 * index; }
  __device__ unsigned free() const { return full() + 8; }
  /// Of the ring, and on a multiple of 16.
  static __device__ unsigned end() { return first() + count * (bytes + 16); }
  __device__ void advance() {
    if (++index < count) return;
    index = 0;
    parity ^= 1;
  }
};

/// Where a left slab has one of the eight runs of 16 bytes of a row. The order differs among any
/// eight rows, so that neither the copies nor the reads meet in a bank.
__device__ __forceinline__ unsigned place_in_slab(unsigned row, unsigned run) {
  return row * TileShape::slab_row_bytes + (run ^ (row % 2 * 4 + row / 2 % 4)) * 16;
}

/// Copies `Count` times `Bytes`, from rows that are `Apart`. Of each, it reads `bytes` if the row
/// exists, and writes zeros for the rest.
template <int Bytes, int Count, int Apart, class T>
__device__ __forceinline__ void copy_down(unsigned to, const T* from, int row_stride, int rows,
                                          int bytes) {
  asm volatile("" : "+l"(from), "+r"(rows));  // Or each row would hold registers from slab to slab.
  EACH(i, Count) {
    const unsigned place = to + Apart * i * TileShape::slab_row_bytes;
    const int size = Apart * i < rows ? bytes : 0;
    if constexpr (Bytes == 16) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place), "l"(from),
                   "r"(size)
                   : "memory");
    } else {
      asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(place), "l"(from),
                   "n"(Bytes), "r"(size)
                   : "memory");
    }
    from += Int{Apart} * row_stride;
  }
}

// Each of these copies the left slab with that corner.

template <class T>
__device__ __forceinline__ void copy_runs(unsigned to, TileOperand left, int top, int first_k,
                                          const TileRange& range) {
  constexpr int width = 16 / sizeof(T);
  const unsigned thread = threadIdx.x % TileShape::feeders;
  const int row = top + thread / 8;
  const int k = first_k + thread % 8 * width;
  copy_down<16, 8, 16>(to + place_in_slab(thread / 8, thread % 8),
                       static_cast<const T*>(left.cells) + Int{row} * left.row_stride + k,
                       left.row_stride, range.end_row - row,
                       max(0, min(range.end_k - k, width)) * sizeof(T));
}

/// For any strides. A warp takes 8 rows and 4 terms at a time.
template <class T>
__device__ __forceinline__ void copy_singly(unsigned to, TileOperand left, int top, int first_k,
                                            const TileRange& range) {
  constexpr unsigned width = 16 / sizeof(T);
  const unsigned line = threadIdx.x % TileShape::feeders / 32 * 32 + threadIdx.x % 8;
  const int row = top + line;
  const T* cells = static_cast<const T*>(left.cells) + Int{row} * left.row_stride;
#pragma unroll 1
  for (unsigned term = threadIdx.x % 32 / 8; term < 8 * width; term += 4) {
    const int k = first_k + term;
    copy_down<sizeof(T), 4, 8>(to + place_in_slab(line, term / width) + term % width * sizeof(T),
                               cells + Int{k} * left.col_stride, left.row_stride,
                               range.end_row - row, k < range.end_k ? sizeof(T) : 0);
  }
}

/// Whether the left slabs of a range's first tile stay in their stages for all its other tiles.
template <class T>
__device__ __forceinline__ bool keeps_left(const TileRange& range) {
  return range.end_row - range.first_row <= TileShape::rows &&
         range.end_k - range.first_k <= TileShape::stages * TileShape{sizeof(T), 0}.depth();
}

/// Fills the stages in the order in which a `TilePipeline` takes them.
template <class T, int StageCols>
class TileFeeder {
 public:
  static constexpr int depth = TileShape{sizeof(T), 0}.depth();

  __device__ explicit TileFeeder(const TileRange& range) : range_(range) {}

  template <int Cols, class Feed>
  __device__ __forceinline__ void for_each_tile(const Feed& feed) {
#pragma unroll 1
    for (int top = range_.first_row; top < range_.end_row; top += TileShape::rows) {
#pragma unroll 1
      for (int left = range_.first_col; left < range_.end_col; left += Cols) {
        feed(*this, top, left);
      }
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
  }

  /// `packed` is all of the right operand, which has `inner` rows.
  template <int Cols, bool MayKeepLeft>
  __device__ __forceinline__ void product(TileOperand left, const void* packed, int inner, int top,
                                          int col) {
    const bool copies = !MayKeepLeft || col == range_.first_col || !keeps_left<T>(range_);
    unsigned slab = col / Cols * TileShape{sizeof(T), 0}.slabs(inner) + range_.first_k / depth;
#pragma unroll 1
    for (int k = range_.first_k; k < range_.end_k; k += depth) {
      start_stage<Cols>(packed, slab++);
      if (copies) copy_left(left, top, k, range_);
      end_stage();
    }
  }

  /// The rows of a packed factor that go with a tile's columns.
  template <int Cols, int Width>
  __device__ __forceinline__ void row_factor(const void* packed, int col) {
#pragma unroll 1
    for (int k = col; k < min(col + Cols, range_.end_col); k += depth) {
      start_stage<Width>(packed, k / depth);
      end_stage();
    }
  }

  /// A tile's rows of a factor, as left slabs. They go from the right: if a product has just read
  /// those rows, that end is the likelier to be in the L2 cache.
  template <int Slabs>
  __device__ __forceinline__ void col_factor(TileOperand factor, int width, int top) {
    TileRange range = range_;
    range.end_k = width;
#pragma unroll 1
    for (int k = (Slabs - 1) * depth; k >= 0; k -= depth) {
      start_stage<0>(nullptr, 0);
      copy_left(factor, top, k, range);
      end_stage();
    }
  }

 private:
  template <int Cols>
  __device__ __forceinline__ void start_stage(const void* packed, unsigned slab) const {
    constexpr int bytes = TileShape{sizeof(T), Cols}.right_slab_bytes();
    await(stage_.free(), stage_.parity ^ 1);
    if (threadIdx.x == TileShape::threads) {
      if constexpr (bytes == 0) {
        arrive(stage_.full());
      } else {
        expect_bytes(stage_.full(), bytes);
        asm volatile(
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, "
            "[%3];" ::"r"(stage_.right()),
            "l"(static_cast<const char*>(packed) + Word{slab} * bytes), "n"(bytes),
            "r"(stage_.full())
            : "memory");
      }
    }
    __syncwarp();
  }

  __device__ __forceinline__ void copy_left(TileOperand left, int top, int k,
                                            const TileRange& range) const {
    if (left.col_stride == 1 &&
        (reinterpret_cast<Word>(left.cells) | left.row_stride * sizeof(T)) % 16 == 0) {
      copy_runs<T>(stage_.left(), left, top, k, range);
    } else {
      copy_singly<T>(stage_.left(), left, top, k, range);
    }
  }

  __device__ __forceinline__ void end_stage() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(stage_.full())
                 : "memory");
    stage_.advance();
  }

  TileRange range_;
  TileStage<T, StageCols> stage_;
};

}  // namespace spillway::kernels::cuda
