// Reductions. Sums, products and variances of real cells are accumulated in `double`. Sums and
// products of whole numbers are `Index`, or `std::uint64_t` if those are unsigned. NaN
// spreads, as in NumPy. Over no cells, `sum` and `any` are 0, `prod` and `all_of` are 1, `mean`,
// `var` and `stddev` are NaN, and the others are a `ShapeError`.
#pragma once

#include <spillway/detail/parameters.hpp>
#include <spillway/matrix.hpp>

namespace spillway {

template <class T>
[[nodiscard]] Matrix<detail::Total<T>> sum(Matrix<T> matrix, Axis axis = Axis::whole) {
  return detail::Access::wrap<detail::Total<T>>(
      detail::reduce(detail::Reduction::sum, detail::Access::take(matrix), axis));
}

/// Of real cells, it overflows or underflows only if the result does.
template <class T>
[[nodiscard]] Matrix<detail::Total<T>> prod(Matrix<T> matrix, Axis axis = Axis::whole) {
  return detail::Access::wrap<detail::Total<T>>(
      detail::reduce(detail::Reduction::prod, detail::Access::take(matrix), axis));
}

template <Floating T>
[[nodiscard]] Matrix<T> mean(Matrix<T> matrix, Axis axis = Axis::whole) {
  return detail::Access::wrap<T>(
      detail::reduce(detail::Reduction::mean, detail::Access::take(matrix), axis));
}

/// The sum of squared deviations from the mean, over `n - ddof` (or over 0 if that is negative).
/// For equal cells that sum is exactly 0.
template <Floating T>
[[nodiscard]] Matrix<T> var(Matrix<T> matrix, Axis axis = Axis::whole, Index ddof = 0) {
  return detail::Access::wrap<T>(
      detail::reduce(detail::Reduction::var, detail::Access::take(matrix), axis, ddof));
}

/// The square root of `var`, taken in `double`.
template <class M>
[[nodiscard]] detail::FloatingLike<M> stddev(M matrix, Axis axis = Axis::whole, Index ddof = 0) {
  return detail::wrap_as<M>(detail::stddev(detail::Access::take(matrix), axis, ddof));
}

/// 1 if some cell is not zero, as NaN is not, and otherwise 0.
template <class M>
[[nodiscard]] detail::Like<M> any(M matrix, Axis axis = Axis::whole) {
  return detail::wrap_as<M>(detail::test_cells(detail::Access::take(matrix), axis, false));
}

/// 1 if no cell is zero, and otherwise 0.
template <class M>
[[nodiscard]] detail::Like<M> all_of(M matrix, Axis axis = Axis::whole) {
  return detail::wrap_as<M>(detail::test_cells(detail::Access::take(matrix), axis, true));
}

template <class T>
[[nodiscard]] Matrix<T> min(Matrix<T> matrix, Axis axis = Axis::whole) {
  return detail::Access::wrap<T>(
      detail::reduce(detail::Reduction::min, detail::Access::take(matrix), axis));
}

template <class T>
[[nodiscard]] Matrix<T> max(Matrix<T> matrix, Axis axis = Axis::whole) {
  return detail::Access::wrap<T>(
      detail::reduce(detail::Reduction::max, detail::Access::take(matrix), axis));
}

/// The position of the first NaN or else the first lowest cell; row-major for `Axis::whole`.
template <class T>
[[nodiscard]] Matrix<Index> argmin(Matrix<T> matrix, Axis axis = Axis::whole) {
  return detail::Access::wrap<Index>(
      detail::reduce(detail::Reduction::argmin, detail::Access::take(matrix), axis));
}

/// The position of the first NaN or else the first highest cell; row-major for `Axis::whole`.
template <class T>
[[nodiscard]] Matrix<Index> argmax(Matrix<T> matrix, Axis axis = Axis::whole) {
  return detail::Access::wrap<Index>(
      detail::reduce(detail::Reduction::argmax, detail::Access::take(matrix), axis));
}

/// The 1-norm, the 2-norm or, for an infinite `order`, the largest magnitude, of the cells taken as
/// a vector. It overflows or underflows only if the result does, and over no cells it is 0.
/// @throws ArgumentError for any other order.
template <Floating T>
[[nodiscard]] Matrix<T> norm(Matrix<T> matrix, Axis axis = Axis::whole, double order = 2) {
  return detail::Access::wrap<T>(detail::norm(detail::Access::take(matrix), axis, order));
}

/// `log(sum(exp(matrix), axis))`, without overflow, and without losing cells far below the highest.
template <Floating T>
[[nodiscard]] Matrix<T> logsumexp(Matrix<T> matrix, Axis axis = Axis::whole) {
  return detail::Access::wrap<T>(detail::logsumexp(detail::Access::take(matrix), axis));
}

/// Each row's exponentials, scaled to add up to 1, without overflow.
template <Floating T>
[[nodiscard]] Matrix<T> softmax(Matrix<T> matrix) {
  return detail::Access::wrap<T>(detail::softmax(detail::Access::take(matrix)));
}

}  // namespace spillway
