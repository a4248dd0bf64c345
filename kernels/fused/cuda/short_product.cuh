// A product with a small matrix inside a generated kernel, whose rows are held by 4 lanes, 2 at a
// time. That is how the tensor cores leave their results. NVRTC compiles this.
#pragma once

#include "kernels/fused/cuda/region.cuh"
#include "kernels/product/adjustment.cuh"

namespace spillway::kernels::cuda {

/// Each thread multiplies its own cells.
template <class At, class T, int Inner>
struct PlainProduct {
  T right[Inner][4][At::cells];

  __device__ void load_right(const At& at, const RegionInput& input) {
    for (int i = threadIdx.x; i < Inner * 4 * At::cells; i += region_threads) {
      const int k = i / (4 * At::cells);
      const int lane = i / At::cells % 4;
      const int col = at.col(i % At::cells, lane);
      right[k][lane][i % At::cells] = col < at.frame.cols ? cell_of<T>(input, k, col) : 0;
    }
    __syncthreads();
  }

  template <Access How, class Adjust>
  __device__ void multiply(T (&to)[2][At::cells], const At& at, const RegionInput& left,
                           const Adjust& adjust, int base) const {
    EACH(turn, 2) EACH(cell, At::cells) to[turn][cell] = 0;
#pragma unroll 8
    for (int k = 0; k < Inner; ++k) {
      EACH(turn, 2) {
        const int row = at.safe_row(base, turn);
        const T factor = adjust(cell_of<T>(left, row, k), row, k);
        EACH(cell, At::cells) to[turn][cell] = fma(factor, right[k][at.lane][cell], to[turn][cell]);
      }
    }
  }
};

/// Both types are multiplied in double, which on these cards is as fast as float and leaves the
/// other units to the rest of the kernel. Any order of k will do, so threads load whole packs.
template <class At, class T, int Inner>
struct TensorProduct {
  static constexpr int steps = (Inner + 15) / 16;
  static constexpr int tiles = (At::cells + 1) / 2;
  static constexpr int pack = 16 / sizeof(T);

  Pack<double, 2> right[steps][tiles][2][32];

  static __device__ int k_of(int step, int lane, int i) {
    return 16 * step + (i / pack * 4 + lane) * pack + i % pack;
  }

  __device__ void load_right(const At& at, const RegionInput& input) {
    const int thread = threadIdx.x % 32;
#pragma unroll 4
    for (int i = threadIdx.x / 32; i < steps * tiles * 2; i += region_threads / 32) {
      const int step = i / (2 * tiles);
      const int tile = i / 2 % tiles;
      const int col = at.col(2 * tile + thread / 4 % 2, thread / 8);
      EACH(j, 2) {
        const int k = k_of(step, thread % 4, i % 2 * 2 + j);
        const bool inside = k < Inner && col < at.frame.cols;
        right[step][tile][i % 2][thread].cells[j] = inside ? cell_of<T>(input, k, col) : 0;
      }
    }
    __syncthreads();
  }

  template <Access How>
  static __device__ void load_left(T (&to)[4], const RegionInput& left, int row, int step,
                                   int lane) {
    const T* from = static_cast<const T*>(left.cells) + Int{row} * left.row_stride;
    EACH(part, 4 / pack) {
      const int first = k_of(step, lane, part * pack);
      Pack<T, pack> cells{};
      if constexpr (How == Access::packed) {
        const auto* whole = reinterpret_cast<const Pack<T, pack>*>(from + first);
        if (Inner % 16 == 0 || first < Inner) cells = *in_global_memory(whole);
      } else {
        const Int stride = How == Access::unit_stride ? 1 : left.col_stride;
        EACH(i, pack) {
          if (first + i < Inner) cells.cells[i] = *in_global_memory(from + (first + i) * stride);
        }
      }
      EACH(i, pack) to[part * pack + i] = cells.cells[i];
    }
  }

  template <Access How, class Adjust>
  __device__ void multiply(T (&to)[2][At::cells], const At& at, const RegionInput& left,
                           const Adjust& adjust, int base) const {
    double sums[tiles][4] = {};
    T rows[2][2][4];
    EACH(turn, 2) load_left<How>(rows[0][turn], left, at.safe_row(base, turn), 0, at.lane);
    EACH(step, steps) {
      EACH(turn, step + 1 < steps ? 2 : 0) {
        load_left<How>(rows[(step + 1) % 2][turn], left, at.safe_row(base, turn), step + 1,
                       at.lane);
      }
      double a[8];
      EACH(i, 8) {
        a[i] = adjusted(adjust, rows[step % 2][i % 2][i / 2], at.safe_row(base, i % 2),
                        k_of(step, at.lane, i / 2), at.end_row, Inner);
      }
      EACH(tile, tiles) {
        const Pack<double, 2> low = right[step][tile][0][threadIdx.x % 32];
        const Pack<double, 2> high = right[step][tile][1][threadIdx.x % 32];
        double(&c)[4] = sums[tile];
        asm volatile(
            "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, "
            "{%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
            : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
            : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]),
              "d"(a[7]), "d"(low.cells[0]), "d"(low.cells[1]), "d"(high.cells[0]),
              "d"(high.cells[1])
            : "memory");
      }
    }
    EACH(turn, 2) EACH(cell, At::cells) {
      to[turn][cell] = static_cast<T>(sums[cell / 2][2 * turn + cell % 2]);
    }
  }
};

template <class At, class T, int Inner, bool OnTensorCores = (__CUDA_ARCH__ == 900 && Inner > 8)>
struct ShortProduct : PlainProduct<At, T, Inner> {};
template <class At, class T, int Inner>
struct ShortProduct<At, T, Inner, true> : TensorProduct<At, T, Inner> {};

}  // namespace spillway::kernels::cuda
