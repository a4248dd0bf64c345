#include "kernels/fused/cpu/short_product.hpp"

#include <algorithm>
#include <array>

#include "device/sizes.hpp"
#include "kernels/fused/cpu/vector_clones.hpp"
#include "kernels/moves/cpu_moves.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::cpu {
namespace {

constexpr Index vector_bytes = 64;

template <class T>
SPILLWAY_VECTOR_CLONES void multiply_rows(T* to, const T* left, Strides strides, const T* right,
                                          Index pitch, Index rows, Index inner, Index cols) {
  constexpr Index height = 4;
  constexpr Index width = vector_bytes / sizeof(T);
  for (Index row = 0; row < rows; row += height) {
    std::array<const T*, height> lines{};
    for (Index i = 0; i < height; ++i) lines[i] = left + std::min(row + i, rows - 1) * strides.row;
    for (Index col = 0; col < cols; col += width) {
      std::array<std::array<T, width>, height> sums{};
      for (Index k = 0; k < inner; ++k) {
        for (Index i = 0; i < height; ++i) {
          const T factor = lines[i][k * strides.col];
#pragma omp simd
          for (Index j = 0; j < width; ++j) sums[i][j] += factor * right[k * pitch + col + j];
        }
      }
      for (Index i = 0; i < std::min(height, rows - row); ++i) {
        T* cells = to + (row + i) * cols + col;
        for (Index j = 0; j < width; ++j) {
          if (col + j < cols) cells[j] = sums[i][j];
        }
      }
    }
  }
}

Index padded(ElementType type, Index cols) {
  const Index width = vector_bytes / static_cast<Index>(size_of(type));
  return device::ceil_div(cols, width) * width;
}

}  // namespace

ShortProduct::ShortProduct(ElementType type, const std::byte* right, Strides strides, Index inner,
                           Index cols)
    : type_(type),
      inner_(inner),
      cols_(cols),
      pitch_(padded(type, cols)),
      right_(inner * pitch_ * size_of(type)) {
  copy_cells(type, right_.data(), pitch_, right, strides, inner, cols);
}

void ShortProduct::multiply(std::byte* to, const std::byte* left, Strides strides,
                            Index rows) const {
  const auto run = [&]<class T>(T* cells) {
    multiply_rows(cells, reinterpret_cast<const T*>(left) + strides.offset, strides,
                  reinterpret_cast<const T*>(right_.data()), pitch_, rows, inner_, cols_);
  };
  with_real_type(type_, [&]<class T>(T) { run(reinterpret_cast<T*>(to)); });
}

}  // namespace spillway::kernels::cpu
