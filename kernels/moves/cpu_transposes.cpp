#include "kernels/moves/cpu_transposes.hpp"

#include <algorithm>
#include <utility>

#include "kernels/machine/cpu_vectors.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::cpu {
namespace {

template <class V, int... Lane>
SPILLWAY_LOOP void interleave(const V& a, const V& b, V& low, V& high,
                              std::integer_sequence<int, Lane...> /*lanes*/) {
  constexpr int count = sizeof...(Lane);
#if __has_builtin(__builtin_shufflevector)
  low = __builtin_shufflevector(a, b, (Lane / 2 + Lane % 2 * count)...);
  high = __builtin_shufflevector(a, b, (count / 2 + Lane / 2 + Lane % 2 * count)...);
#else
  low = __builtin_shuffle(a, b, V{(Lane / 2 + Lane % 2 * count)...});
  high = __builtin_shuffle(a, b, V{(count / 2 + Lane / 2 + Lane % 2 * count)...});
#endif
}

/// A square as wide as a vector. Each perfect shuffle moves one bit of a cell's row to its column.
template <class Bits, int Bytes>
SPILLWAY_LOOP void turn_square(Bits* to, Index pitch, const Bits* from, Index stride) {
  constexpr int side = Bytes / sizeof(Bits);
  Vector<Bits, Bytes> lines[side];     // NOLINT(*-c-arrays): a template would drop the attribute
  Vector<Bits, Bytes> shuffled[side];  // NOLINT(*-c-arrays)
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) std::memcpy(&lines[i], from + i * stride, Bytes);
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(side); ++round) {
#pragma GCC unroll 8
    for (int i = 0; i < side / 2; ++i) {
      interleave(lines[i], lines[i + side / 2], shuffled[2 * i], shuffled[2 * i + 1],
                 std::make_integer_sequence<int, side>{});
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; ++i) lines[i] = shuffled[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) std::memcpy(to + i * pitch, &lines[i], Bytes);
}

/// The last squares overlap their neighbours, so both extents must be at least a vector's lanes.
template <class Bits, int Bytes>
SPILLWAY_LOOP void turn_squares(Bits* to, Index pitch, const Bits* from, Index stride, Index rows,
                                Index cols) {
  constexpr Index side = Bytes / sizeof(Bits);
  constexpr Index band = 256 / sizeof(Bits);
  for (Index top = 0; top < rows; top += band) {
    for (Index next_col = 0; next_col < cols; next_col += side) {
      const Index col = std::min(next_col, cols - side);
      const Index bottom = std::min(rows, top + band);
      for (Index i = 0; i < side; ++i) {
        prefetch(from + (col + side + i) * stride + top, (bottom - top) * sizeof(Bits));
      }
      for (Index next_row = top; next_row < bottom; next_row += side) {
        const Index row = std::min(next_row, rows - side);
        turn_square<Bits, Bytes>(to + row * pitch + col, pitch, from + col * stride + row, stride);
      }
    }
  }
}

}  // namespace

template <class T>
void copy_turned(T* to, Index pitch, const T* from, Strides strides, Index rows, Index cols) {
  using Bits = BitsOf<T>;
  from += strides.offset;
  const Index side_bytes = std::min(rows, cols) * sizeof(T);
  if (strides.row == 1 && side_bytes >= 16) {
    auto turn = turn_squares<Bits, 16>;
    // A wider square of narrow cells would not fit the registers.
    if constexpr (sizeof(T) >= 4) {
      if (side_bytes >= vector_bytes(instruction_set())) {
        turn = widest<turn_squares<Bits, 64>, turn_squares<Bits, 32>, turn_squares<Bits, 16>>();
      }
    }
    return turn(reinterpret_cast<Bits*>(to), pitch, reinterpret_cast<const Bits*>(from),
                strides.col, rows, cols);
  }
  // In bands, so that the source's cache lines are used up before they are dropped.
  constexpr Index band = 32;
  for (Index first = 0; first < cols; first += band) {
    const Index end = std::min(cols, first + band);
    for (Index row = 0; row < rows; ++row) {
      for (Index col = first; col < end; ++col) {
        to[row * pitch + col] = from[row * strides.row + col * strides.col];
      }
    }
  }
}

template void copy_turned(float*, Index, const float*, Strides, Index, Index);
template void copy_turned(double*, Index, const double*, Strides, Index, Index);
template void copy_turned(std::uint8_t*, Index, const std::uint8_t*, Strides, Index, Index);
template void copy_turned(std::uint16_t*, Index, const std::uint16_t*, Strides, Index, Index);
template void copy_turned(std::uint32_t*, Index, const std::uint32_t*, Strides, Index, Index);
template void copy_turned(std::uint64_t*, Index, const std::uint64_t*, Strides, Index, Index);

}  // namespace spillway::kernels::cpu
