// Tiles as the left operand of another product. A thread's cells of a tile are just those that it
// needs of a left slab, so they never leave its registers. NVRTC compiles this.
#pragma once

#include "kernels/fused/cuda/tiles/share.cuh"

namespace spillway::kernels::cuda {

/// The factor has up to `Width` columns. If it `Softens`, the operand is the rows' softmax.
template <class At, int Width, bool Softens>
class RowProduct {
  using T = typename At::Cell;
  using Sums = TileCells<T, Width>;
  static constexpr int width = At::width;
  static constexpr int depth = 8 * width;

 public:
  template <class Pipeline>
  __device__ __forceinline__ void add(typename At::Cells& tile, const At& at, Pipeline& pipeline,
                                      TileOperand factor, int factor_cols) {
    if (at.left + At::cols > at.range.end_col || at.top + TileShape::rows > at.range.end_row) {
      EACH(turn, 2) EACH(slot, At::slots) EACH(i, width) {
        if (!at.has_row(turn)) tile.at(turn, slot, i) = 0;
        if (!at.has_col(slot, i)) tile.at(turn, slot, i) = Softens ? lowest<T>() : 0;
      }
    }
    if constexpr (Softens) EACH(turn, 2) soften(tile, turn);
    Slab<T, Width> slab(sums_.all);
#pragma unroll 1
    for (int k = at.left; k < min(at.left + At::cols, at.range.end_col); k += depth) {
      T left[2][2][width];
      EACH(part, 2) EACH(turn, 2) EACH(i, width) left[part][turn][i] = tile.at(turn, part, i);
      slab.multiply(left, pipeline.take().right());
      pipeline.release();
      if constexpr (Slab<T, Width>::may_overflow) {
        if (__any_sync(~0U, slab.has_overflowed())) {
          add_plainly(left, factor, factor_cols, k, at.range.end_col);
        } else {
          slab.add_up(false);
        }
      }
      EACH(i, At::cols / 2 - 4 * width) tile.all[i] = tile.all[i + 4 * width];
    }
  }

  __device__ __forceinline__ void close(const At& at, const TileOutput& to, bool finishes) {
    Sums own = sums_;  // A rolled loop compiles sooner.
#pragma unroll 1
    for (int slot = 0; slot < Sums::slots && Sums::col(slot) < to.width; ++slot) {
      EACH(turn, 2) EACH(i, width) {
        const int col = Sums::col(slot) + i;
        if (!at.has_row(turn) || col >= to.width) continue;
        const Int cell = (Int{at.chunk.y} * at.frame.rows + at.row(turn)) * to.width + col;
        const T sum = own.at(turn, slot, i);
        if constexpr (Softens) {
          deliver<SoftMean<T>>(to.cells, cell, {tops_[turn], totals_[turn], sum}, finishes, 1);
        } else {
          static_cast<T*>(to.cells)[cell] = sum;
        }
      }
    }
  }

 private:
  /// Turns a row's cells into their weights among all so far, and scales the sums to match.
  __device__ __forceinline__ void soften(typename At::Cells& tile, int turn) {
    T top = tops_[turn];
    EACH(slot, At::slots) EACH(i, width) top = fmax(top, tile.at(turn, slot, i));
    EACH(step, 2) top = fmax(top, __shfl_xor_sync(~0U, top, 1 << step));
    T added = 0;
    EACH(slot, At::slots) EACH(i, width) {
      T& cell = tile.at(turn, slot, i);
      cell = SoftMean<T>::weight(cell, top);
      added += cell;
    }
    EACH(step, 2) added += __shfl_xor_sync(~0U, added, 1 << step);
    const T kept = totals_[turn] * SoftMean<T>::weight(tops_[turn], top);
    tops_[turn] = top;
    totals_[turn] = kept + added;
    const T share = totals_[turn] == 0 ? 0 : 1 / totals_[turn];
    EACH(slot, At::slots) EACH(i, width) tile.at(turn, slot, i) *= share;
    EACH(slot, Sums::slots) EACH(i, width) sums_.at(turn, slot, i) *= kept * share;
  }

  /// For a slab that the tensor cores cannot take. Its loops stay rolled, to compile sooner.
  __device__ __forceinline__ void add_plainly(const T (&left)[2][2][width], TileOperand factor,
                                              int factor_cols, int first_k, int end_k) {
    Sums own = sums_;
    T terms[2][2 * width];
    EACH(turn, 2) EACH(i, 2 * width) terms[turn][i] = left[i / width][turn][i % width];
#pragma unroll 1
    for (int k = 0; k < min(depth, end_k - first_k); ++k) {
      const T* row = static_cast<const T*>(factor.cells) + Int{first_k + k} * factor.row_stride;
      T weights[2];
      EACH(turn, 2) {
        const T held = terms[turn][k / (4 * width) * width + k % width];
        weights[turn] = __shfl_sync(~0U, held, k / width % 4, 4);
      }
#pragma unroll 1
      for (int slot = 0; slot < Sums::slots; ++slot) {
        EACH(i, width) {
          const T cell = row[Int{min(Sums::col(slot) + i, factor_cols - 1)} * factor.col_stride];
          EACH(turn, 2) own.at(turn, slot, i) = fma(weights[turn], cell, own.at(turn, slot, i));
        }
      }
    }
    sums_ = own;
  }

  Sums sums_{};
  T tops_[2]{lowest<T>(), lowest<T>()};
  T totals_[2]{};
};

}  // namespace spillway::kernels::cuda
