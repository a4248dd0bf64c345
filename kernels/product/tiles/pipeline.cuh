// Makes the tiles of a rectangle, row by row, while the slabs of later ones are on their way.
#pragma once

#include "kernels/product/adjustment.cuh"
#include "kernels/product/tiles/double_slab.cuh"
#include "kernels/product/tiles/feed.cuh"
#include "kernels/product/tiles/float_slab.cuh"

namespace spillway::kernels::cuda {

/// The place, in a grid, of one of the blocks that cover it. They go down bands of a few rows, so
/// that those that run together share their operands in the L2 cache.
__device__ __forceinline__ int2 place_in_bands(int block, int down, int across) {
  constexpr int band_rows = 12;
  const int top = block / (band_rows * across) * band_rows;
  const int within = block - top * across;
  const int height = min(band_rows, down - top);
  return {top + within % height, within / height};
}

/// A thread's cells of a tile: for each of two rows, `slots` runs of `width` neighbours.
template <class T, int Cols>
struct TileCells {
  static constexpr int width = 16 / sizeof(T);
  static constexpr int slots = Cols / (4 * width);

  static __device__ int row(int turn) {
    return threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + 8 * turn;
  }
  static __device__ int col(int slot) { return (4 * slot + threadIdx.x % 4) * width; }
  __device__ T& at(int turn, int slot, int i) {
    return all[2 * width * slot + i / 2 * 4 + 2 * turn + i % 2];
  }

  T all[Cols / 2];
};

/// A cell depends on its row of the left operand and its column of the right, and on nothing else:
/// not on the width of the tiles, nor on where they begin.
template <class T, int Cols, int StageCols = Cols>
class TilePipeline {
 public:
  using Cells = TileCells<T, Cols>;
  using Stage = TileStage<T, StageCols>;
  using Feeder = TileFeeder<T, StageCols>;

  __device__ explicit TilePipeline(TileRange range) : range_(range) {}

  /// Every thread of the block calls this first. Those that feed the others, by calling
  /// `feed(feeder, top, left)` for each tile, return false once they have done so, and must leave.
  template <class Feed>
  __device__ __forceinline__ bool start(const Feed& feed) const {
    if (threadIdx.x < TileShape::stages) {
      const Stage stage{static_cast<int>(threadIdx.x)};
      start_barrier(stage.full(), TileShape::feeders + 1);
      start_barrier(stage.free(), TileShape::threads / 32);
    }
    __syncthreads();
    if (__shfl_sync(~0U, threadIdx.x, 0) >= TileShape::threads) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
      Feeder(range_).template for_each_tile<Cols>(feed);
      return false;
    }
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    return true;
  }

  /// Waits for the next stage, which the warp must then `release`.
  __device__ __forceinline__ Stage take() const {
    await(stage_.full(), stage_.parity);
    return stage_;
  }
  __device__ __forceinline__ void release() {
    if (threadIdx.x % 32 == 0) arrive(stage_.free());
    stage_.advance();
  }

  /// The next tile, whose corner that is.
  template <bool MayKeepLeft, class Adjust = Unadjusted>
  __device__ __forceinline__ void multiply(Cells& tile, TileOperand left, TileOperand right,
                                           int top, int first_col, const Adjust& adjust = {}) {
    Slab<T, Cols> slab(tile.all);
    slab.start();
    const bool is_kept = MayKeepLeft && keeps_left<T>(range_);
    Stage kept;
#pragma unroll 1
    for (int k = range_.first_k; k < range_.end_k; k += Feeder::depth, ++kept.index) {
      const Stage stage = take();
      T cells[2][2][width];
      read_left(cells, is_kept ? kept.left() : stage.left());
      EACH(part, 2) EACH(turn, 2) EACH(i, width) {
        T& cell = cells[part][turn][i];
        cell = adjusted(adjust, cell, top + Cells::row(turn), k + Cells::col(part) + i,
                        range_.end_row, range_.end_k);
      }
      slab.multiply(cells, stage.right());
      release();
      if (k == range_.first_k) {
        slab.add_up(true);
      } else {
        slab.add_up(false);
      }
    }
    if constexpr (Slab<T, Cols>::may_overflow) {
      if (!are_finite(tile.all)) redo(tile, left, right, top, first_col, adjust);
      __syncwarp();
    }
  }

 private:
  static constexpr int width = Cells::width;

  __device__ int row_of(int top, int turn) const {
    return min(top + Cells::row(turn), range_.end_row - 1);
  }

  static __device__ __forceinline__ void read_left(T (&cells)[2][2][width], unsigned slab) {
    struct alignas(16) Run {
      T cells[width];
    };
    EACH(part, 2) EACH(turn, 2) {
      const unsigned place = slab + place_in_slab(Cells::row(0), 4 * part + threadIdx.x % 4) +
                             8 * turn * TileShape::slab_row_bytes;
      const Run run = *static_cast<const Run*>(__cvta_shared_to_generic(place));
      EACH(i, width) cells[part][turn][i] = run.cells[i];
    }
  }

  /// Plain arithmetic for the cells that are not finite. Its loops stay rolled, to compile sooner.
  template <class Adjust>
  __device__ __forceinline__ void redo(Cells& tile, TileOperand left, TileOperand right, int top,
                                       int first_col, const Adjust& adjust) const {
    Cells own = tile;
    const T* rows[2];
    EACH(turn, 2) {
      rows[turn] = static_cast<const T*>(left.cells) + Int{row_of(top, turn)} * left.row_stride;
    }
#pragma unroll 1
    for (int slot = 0; slot < Cells::slots; ++slot) {
      bool is_finite = true;
      EACH(turn, 2) EACH(i, width) is_finite = is_finite && isfinite(own.at(turn, slot, i));
      if (is_finite) continue;
      T sums[2][width] = {};
      const T* cols[width];
      EACH(i, width) {
        const int col = min(first_col + Cells::col(slot) + i, range_.end_col - 1);
        cols[i] = static_cast<const T*>(right.cells) + Int{col} * right.col_stride;
      }
#pragma unroll 1
      for (int k = range_.first_k; k < range_.end_k; ++k) {
        EACH(turn, 2) {
          const T cell = adjust(rows[turn][Int{k} * left.col_stride], row_of(top, turn), k);
          EACH(i, width)
          sums[turn][i] = fma(cell, cols[i][Int{k} * right.row_stride], sums[turn][i]);
        }
      }
      EACH(turn, 2) EACH(i, width) {
        if (!isfinite(own.at(turn, slot, i))) own.at(turn, slot, i) = sums[turn][i];
      }
    }
    tile = own;
  }

  TileRange range_;
  Stage stage_;
};

}  // namespace spillway::kernels::cuda
