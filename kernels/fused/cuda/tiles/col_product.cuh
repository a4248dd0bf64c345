// The transposes of tiles, times the same rows of a factor, summed down a chunk in `double`. The
// tile goes through shared memory, and the factor comes as left slabs. NVRTC compiles this.
#pragma once

#include "kernels/fused/cuda/tiles/share.cuh"

namespace spillway::kernels::cuda {

/// Only the first `UsedCols` of a tile can exist.
template <class At, class Pipeline, int UsedCols, int Slabs>
class ColProduct {
  using T = typename At::Cell;
  static constexpr ColShares shares{sizeof(T), UsedCols};
  static constexpr int own_groups = shares.own_groups;
  static constexpr int group_ways = shares.group_ways;
  static constexpr int row_ways = shares.row_ways;
  static constexpr int strips = shares.strips;
  static constexpr int pitch_bytes = shares.pitch_bytes();
  static constexpr int own_rows = TileShape::rows / row_ways;

 public:
  /// Shares a tile among the warps, for any products that follow.
  static __device__ __forceinline__ void share(typename At::Cells& tile, const At& at) {
    meet();
    EACH(turn, 2) EACH(slot, At::slots) EACH(pair, At::width / 2) {
      if (At::offset(slot, 0) >= UsedCols) continue;
      // See `multiply` for the order of the rows.
      const int row = At::Cells::row(turn);
      const int place = (row & ~6) | (row & 2) << 1 | (row & 4) >> 1;
      const auto cell = [&](int i) -> double {
        return at.has_row(turn) ? tile.at(turn, slot, 2 * pair + i) : 0;
      };
      *at_address<double2>(Pipeline::Stage::end() + place * pitch_bytes +
                           (At::Cells::col(slot) + 2 * pair) * 8) = {cell(0), cell(1)};
    }
    meet();
  }

  __device__ __forceinline__ void add(Pipeline& pipeline) {
    EACH(turn, Slabs) {
      multiply(sums_[Slabs - 1 - turn], pipeline.take().left());
      __syncwarp();
      pipeline.release();
    }
  }

  __device__ __forceinline__ void close(const At& at, const TileOutput& to, bool finishes) const {
    typename Four::State own[Slabs * own_groups];  // A rolled loop compiles sooner.
    EACH(i, Slabs * own_groups) own[i] = sums_[i / own_groups][i % own_groups];
#pragma unroll 1
    for (int place = 0; place < Slabs * own_groups; ++place) {
      const int slab = place / own_groups;
      const int group = place % own_groups;
      const auto sums =
          fold<Four, TileShape::threads / row_ways, TileShape::threads, false>(own[place]);
      EACH(i, 4) {
        const int line = at.range.first_col + first_col(group) + i / 2;
        const int col = (slab * strips + warp() % strips) * 8 + threadIdx.x % 4 * 2 + i % 2;
        if (first_row() != 0 || line >= at.range.end_col || col >= to.width) continue;
        deliver<Reducer<Reduction::sum, T>>(
            to.cells, (Int{at.chunk.x} * at.frame.cols + line) * to.width + col, sums.cells[i],
            finishes, 1);
      }
    }
  }

 private:
  struct Four {
    struct State {
      double cells[4];
    };
    static __device__ State merge(State a, State b) {
      EACH(i, 4) a.cells[i] += b.cells[i];
      return a;
    }
  };

  template <class Cell>
  static __device__ Cell* at_address(unsigned address) {
    return static_cast<Cell*>(__cvta_shared_to_generic(address));
  }
  /// The feeders are still at work, and take no part.
  static __device__ void meet() {
    asm volatile("bar.sync 1, %0;" ::"n"(TileShape::threads) : "memory");
  }
  static __device__ int warp() { return threadIdx.x / 32; }
  static __device__ int first_row() { return warp() / (strips * group_ways) * own_rows; }
  /// Of the thread's two neighbouring columns of the tile.
  static __device__ int first_col(int group) {
    return (warp() / strips % group_ways * own_groups + group) * 16 + threadIdx.x % 32 / 4 * 2;
  }

  /// Of each 8 rows, four lanes take 0, 1, 4 and 5, and then the others, which lie in different
  /// banks of a slab.
  static __device__ __forceinline__ void multiply(typename Four::State (&sums)[own_groups],
                                                  unsigned slab) {
    const int member = threadIdx.x % 4;
    const int col = warp() % strips * 8 + threadIdx.x % 32 / 4;
    unsigned right[2];
    EACH(i, 2) {
      const int row = first_row() + member % 2 + member / 2 * 4 + 2 * i;
      right[i] = slab + place_in_slab(row, col / At::width) + col % At::width * sizeof(T);
    }
    const unsigned left =
        Pipeline::Stage::end() + (first_row() + member) * pitch_bytes + first_col(0) * 8;
#pragma unroll 2
    for (int row = 0; row < own_rows; row += 8) {
      double b[2];
      EACH(i, 2) b[i] = *at_address<T>(right[i] + row * TileShape::slab_row_bytes);
      EACH(group, own_groups) {
        double2 a[2];
        EACH(i, 2) a[i] = *at_address<double2>(left + (row + 4 * i) * pitch_bytes + 128 * group);
        double(&c)[4] = sums[group].cells;
        asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
            "{%8, %9}, {%0, %1, %2, %3};"
            : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
            : "d"(a[0].x), "d"(a[0].y), "d"(a[1].x), "d"(a[1].y), "d"(b[0]), "d"(b[1]));
      }
    }
  }

  typename Four::State sums_[Slabs][own_groups]{};
};

}  // namespace spillway::kernels::cuda
