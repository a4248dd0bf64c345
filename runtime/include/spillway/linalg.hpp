#pragma once

#include <spillway/matrix.hpp>

namespace spillway {

/// The matrix product. Transposed operands cost nothing, and a product with a vector fuses with
/// the work around it.
/// @throws ShapeError if the inner extents differ.
template <Real T>
[[nodiscard]] Matrix<T> matmul(Matrix<T> left, Matrix<T> right) {
  return detail::Access::wrap<T>(
      detail::matmul(detail::Access::take(left), detail::Access::take(right)));
}

/// The x with `matmul(a, x)` equal to `b`, by LU with partial pivoting on one device.
/// Reading the result throws `NumericError` if `a` is singular or an operand is not finite.
/// @throws ShapeError if `a` is not square, or `b` has another height.
template <Real T>
[[nodiscard]] Matrix<T> solve(Matrix<T> a, Matrix<T> b) {
  return detail::Access::wrap<T>(detail::solve(detail::Access::take(a), detail::Access::take(b)));
}

}  // namespace spillway
