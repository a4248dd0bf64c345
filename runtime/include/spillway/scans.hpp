// Running reductions. They keep the shape: `per_row` runs along each row, `per_col` down each
// column, and `whole` in row-major order. Sums and products of `float` cells are accumulated in
// `double`, and NaN spreads. The result is dense.
#pragma once

#include <spillway/matrix.hpp>

namespace spillway {
namespace detail {

SPILLWAY_API Handle scan(Reduction reduction, const Handle& matrix, Axis axis);

template <class T>
Matrix<T> scanned(Reduction reduction, const Matrix<T>& matrix, Axis axis) {
  return Access::wrap<T>(scan(reduction, Access::peek(matrix), axis));
}

}  // namespace detail

template <class T>
[[nodiscard]] Matrix<T> cumsum(Matrix<T> matrix, Axis axis) {
  return detail::scanned(detail::Reduction::sum, matrix, axis);
}

/// Each real cell overflows or underflows only if its own product does.
template <class T>
[[nodiscard]] Matrix<T> cumprod(Matrix<T> matrix, Axis axis) {
  return detail::scanned(detail::Reduction::prod, matrix, axis);
}

template <class T>
[[nodiscard]] Matrix<T> cummin(Matrix<T> matrix, Axis axis) {
  return detail::scanned(detail::Reduction::min, matrix, axis);
}

template <class T>
[[nodiscard]] Matrix<T> cummax(Matrix<T> matrix, Axis axis) {
  return detail::scanned(detail::Reduction::max, matrix, axis);
}

}  // namespace spillway
