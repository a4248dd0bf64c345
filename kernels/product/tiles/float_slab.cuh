// `float` on the tensor cores, at its own accuracy.
//
// Three `bfloat16` pieces hold a `float` exactly, and the six largest of their nine products hold
// a product to within its rounding. The tensor cores truncate as they add. So a slab's small
// products go first, and its sum then leaves them, to be added with rounding.
//
// Both operands are scaled up, so that no piece and no sum underflows. What overflows instead, or
// was not finite, gives a cell that is not finite, and the caller works that out again.
#pragma once

#include "kernels/machine/unrolled.cuh"
#include "kernels/product/tiles/shape.hpp"
#include "kernels/types/portable.hpp"

namespace spillway::kernels::cuda {

constexpr float piece_scale = 0x1p23F;

/// The pieces of two cells, the largest first. The lower half of each word is the first cell's.
__device__ __forceinline__ void split_pair(float first, float second, unsigned (&pieces)[3]) {
  first *= piece_scale;
  second *= piece_scale;
  EACH(i, 3) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pieces[i]) : "f"(second), "f"(first));
    first -= __uint_as_float(pieces[i] << 16U);
    second -= __uint_as_float(pieces[i] & 0xFFFF0000U);
  }
}

/// It may also be false for cells so large that their sum is not.
template <int Count>
__device__ __forceinline__ bool are_finite(const float (&cells)[Count]) {
  float probes[4] = {};
  EACH(i, Count) probes[i % 4] += cells[i];
  return isfinite(probes[0] + probes[1] + probes[2] + probes[3]);
}

#define SPILLWAY_SUMS(i)                                                                     \
  "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]), "+f"(sums[i + 4]), \
      "+f"(sums[i + 5]), "+f"(sums[i + 6]), "+f"(sums[i + 7])

// Four warps start a product of 64 rows and 16 terms.

template <bool Adds>
__device__ __forceinline__ void multiply_group(float (&sums)[16], const unsigned (&left)[4],
                                               Word right) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %21, 0;"
      "wgmma.mma_async.sync.aligned.m64n32k16.f32.bf16.bf16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, {%16, %17, %18, "
      "%19}, %20, p, 1, 1, 0; }"
      : SPILLWAY_SUMS(0), SPILLWAY_SUMS(8)
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"(int{Adds}));
}

template <bool Adds>
__device__ __forceinline__ void multiply_group(float (&sums)[32], const unsigned (&left)[4],
                                               Word right) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %37, 0;"
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, "
      "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, "
      "%36, p, 1, 1, 0; }"
      : SPILLWAY_SUMS(0), SPILLWAY_SUMS(8), SPILLWAY_SUMS(16), SPILLWAY_SUMS(24)
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"(int{Adds}));
}

template <bool Adds>
__device__ __forceinline__ void multiply_group(float (&sums)[64], const unsigned (&left)[4],
                                               Word right) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %69, 0;"
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, "
      "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, "
      "%36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, "
      "%53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, {%64, %65, %66, %67}, %68, p, 1,"
      " 1, 0; }"
      : SPILLWAY_SUMS(0), SPILLWAY_SUMS(8), SPILLWAY_SUMS(16), SPILLWAY_SUMS(24), SPILLWAY_SUMS(32),
        SPILLWAY_SUMS(40), SPILLWAY_SUMS(48), SPILLWAY_SUMS(56)
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"(int{Adds}));
}

#undef SPILLWAY_SUMS

template <class T, int Cols>
class Slab;

/// A packed slab is two steps of 16 terms, each three pieces, the smallest first. A piece is
/// squares of 8 columns by 8 terms. Any order of terms and of columns will do, so they are ordered
/// to give a thread 4 neighbouring cells of the left operand, and 4 of the result.
template <int Cols>
class Slab<float, Cols> {
 public:
  static constexpr bool may_overflow = true;

  /// All threads pack `cells`, which has a row for each term.
  static __device__ void pack(const float (&cells)[32][Cols + 1], char* to) {
    for (int i = threadIdx.x; i < 4 * Cols; i += TileShape::threads) {
      const int step = i / (2 * Cols);
      const int line = i % (2 * Cols);
      const int square = line / 16;
      const int col = square / 2 * 16 + line % 8 / 2 * 4 + square % 2 * 2 + line % 2;
      unsigned pairs[4][3];
      EACH(lane, 4) {
        const int k = 16 * step + 4 * lane + line / 8 % 2 * 2;
        split_pair(cells[k][col], cells[k + 1][col], pairs[lane]);
      }
      EACH(piece, 3) {
        reinterpret_cast<uint4*>(to + place_of(step, piece))[line] = {
            pairs[0][piece], pairs[1][piece], pairs[2][piece], pairs[3][piece]};
      }
    }
  }

  __device__ explicit Slab(float (&totals)[Cols / 2]) : totals_(totals) {}

  /// The first `add_up` does that.
  __device__ void start() const {}

  /// `right` is an address in shared memory.
  __device__ void multiply(const float (&left)[2][2][4], unsigned right) {
    take_left(left);
    // Where a square is, how far on is the one with the next 8 terms, and that with the next 8
    // columns, all over 16.
    const Word first = (right & 0x3FFFFU) >> 4U | Word{2 * square_bytes / 16} << 32U;
    const auto like = [&](int piece, int step) {
      return first + (place_of(step, piece) / 16 | square_bytes / 16 << 16);
    };
    const auto mixed = [&](int piece, int eighth) {
      const int place = place_of(eighth / 2, piece) + eighth % 2 * square_bytes;
      return first + (place / 16 | piece * piece_bytes / 16 << 16);
    };
    EACH(i, 16) asm volatile("" : "+r"(like_[i / 8][i / 4 % 2][i % 4])::"memory");
    EACH(i, 32) asm volatile("" : "+r"(mixed_[i / 16][i / 4 % 4][i % 4])::"memory");
    hold_sums();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    multiply_group<false>(sums_, like_[1][0], like(1, 0));
    multiply_group<true>(sums_, like_[1][1], like(1, 1));
    EACH(i, 4) multiply_group<true>(sums_, mixed_[1][i], mixed(2, i));
    EACH(i, 4) multiply_group<true>(sums_, mixed_[0][i], mixed(1, i));
    EACH(step, 2) multiply_group<true>(sums_, like_[0][step], like(0, step));
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    hold_sums();
  }

  /// Of the last `multiply`.
  __device__ bool has_overflowed() const { return !are_finite(sums_); }

  __device__ void add_up(bool is_first) const {
    constexpr float back = 1 / (piece_scale * piece_scale);
    EACH(i, Cols / 2) totals_[i] = fmaf(sums_[i], back, is_first ? 0 : totals_[i]);
  }

 private:
  static constexpr int square_bytes = 8 * 8 * 2;
  static constexpr int piece_bytes = 16 * Cols * 2;

  static constexpr __device__ int place_of(int step, int piece) {
    return (3 * step + 2 - piece) * piece_bytes;
  }

  __device__ void take_left(const float (&cells)[2][2][4]) {
    EACH(step, 2) EACH(half, 2) EACH(turn, 2) {
      unsigned pieces[3];
      split_pair(cells[step][turn][2 * half], cells[step][turn][2 * half + 1], pieces);
      EACH(i, 2) {
        like_[i][step][2 * half + turn] = pieces[i];
        mixed_[i][2 * step + half][turn] = pieces[0];
        mixed_[i][2 * step + half][2 + turn] = pieces[i + 1];
      }
    }
  }

  /// Keeps the compiler from moving their uses past the fence or the wait.
  __device__ void hold_sums() { EACH(i, Cols / 2) asm volatile("" : "+f"(sums_[i])::"memory"); }

  /// 16 terms of the first piece or the second, to multiply by the same piece on the right.
  unsigned like_[2][2][4];
  /// 8 terms of the first piece beside those of the second or the third, to multiply by the same
  /// two the other way round. Both go in one sum, so a product with a transpose is symmetric.
  unsigned mixed_[2][4][4];
  float sums_[Cols / 2];
  float (&totals_)[Cols / 2];
};

}  // namespace spillway::kernels::cuda
