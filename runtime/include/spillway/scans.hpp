// Running reductions. They keep the shape: `per_row` runs along each row, `per_col` down each
// column, and `whole` in row-major order. Sums and products run in the types of `sum`'s,
// and NaN spreads. The result is dense.
#pragma once

#include <spillway/matrix.hpp>

namespace spillway {
namespace detail {

SPILLWAY_API Handle scan(Reduction reduction, const Handle& matrix, Axis axis);

template <class Result, class T>
Matrix<Result> scanned(Reduction reduction, const Matrix<T>& matrix, Axis axis) {
  return Access::wrap<Result>(scan(reduction, Access::peek(matrix), axis));
}

}  // namespace detail

template <class T>
[[nodiscard]] Matrix<detail::Total<T>> cumsum(Matrix<T> matrix, Axis axis) {
  return detail::scanned<detail::Total<T>>(detail::Reduction::sum, matrix, axis);
}

/// Each real cell overflows or underflows only if its own product does.
template <class T>
[[nodiscard]] Matrix<detail::Total<T>> cumprod(Matrix<T> matrix, Axis axis) {
  return detail::scanned<detail::Total<T>>(detail::Reduction::prod, matrix, axis);
}

template <class T>
[[nodiscard]] Matrix<T> cummin(Matrix<T> matrix, Axis axis) {
  return detail::scanned<T>(detail::Reduction::min, matrix, axis);
}

template <class T>
[[nodiscard]] Matrix<T> cummax(Matrix<T> matrix, Axis axis) {
  return detail::scanned<T>(detail::Reduction::max, matrix, axis);
}

}  // namespace spillway
