// `double` on the tensor cores, which round as the other units do.
#pragma once

#include "kernels/machine/unrolled.cuh"
#include "kernels/product/tiles/shape.hpp"

namespace spillway::kernels::cuda {

template <class T, int Cols>
class Slab;

/// A packed slab has two pairs of terms for each thread of a warp, for each 8 columns in turn.
template <int Cols>
class Slab<double, Cols> {
 public:
  static constexpr bool may_overflow = false;

  static __device__ void pack(const double (&cells)[16][Cols + 1], char* to) {
    for (int i = threadIdx.x; i < 8 * Cols; i += TileShape::threads) {
      const int k = i / 32 % 2 * 8 + i % 4 * 2;
      const int col = i / 64 * 8 + i % 32 / 4;
      reinterpret_cast<double2*>(to)[i] = {cells[k][col], cells[k + 1][col]};
    }
  }

  __device__ explicit Slab(double (&totals)[Cols / 2]) : totals_(totals) {}

  __device__ void start() const { EACH(i, Cols / 2) totals_[i] = 0; }

  __device__ void multiply(const double (&left)[2][2][2], unsigned right) const {
    double a[8];
    EACH(i, 8) a[i] = left[i / 4][i % 2][i / 2 % 2];
    EACH(strip, Cols / 8) {
      double b[4];
      EACH(i, 2) {
        asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];"
                     : "=d"(b[2 * i]), "=d"(b[2 * i + 1])
                     : "r"(right + (threadIdx.x % 32 + 64 * strip + 32 * i) * 16)
                     : "memory");
      }
      double* c = totals_ + 4 * strip;
      asm("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, "
          "{%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
          : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
          : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]),
            "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
    }
    // Or the copy that refills the stage could overtake these reads.
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
  }

  __device__ void add_up(bool /*is_first*/) const {}

 private:
  double (&totals_)[Cols / 2];
};

}  // namespace spillway::kernels::cuda
