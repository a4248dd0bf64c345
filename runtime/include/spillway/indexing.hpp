// Choosing, grouping and rearranging cells. Results are sparse if the matrix is, unless a comment
// says otherwise. A vector may be a row or a column; those that take one wait for its cells.
#pragma once

#include <spillway/detail/parameters.hpp>
#include <spillway/matrix.hpp>

namespace spillway {
namespace detail {
SPILLWAY_API Handle reshape(const Handle& matrix, Index rows, Index cols);
SPILLWAY_API Handle take_rows(const Handle& matrix, const Handle& rows);
SPILLWAY_API Handle take_cols(const Handle& matrix, const Handle& cols);
SPILLWAY_API Handle filter_rows(const Handle& matrix, const Handle& mask);
SPILLWAY_API Handle filter_cols(const Handle& matrix, const Handle& mask);
SPILLWAY_API Handle sum_by_group(const Handle& matrix, const Handle& groups, Index count);
/// The mean, min or max.
SPILLWAY_API Handle reduce_groups(Reduction reduction, const Handle& matrix, const Handle& groups,
                                  Index count);
}  // namespace detail

/// The same cells in row-major order.
/// @throws ShapeError unless there are `rows * cols` of them.
template <class T>
[[nodiscard]] Matrix<T> reshape(Matrix<T> matrix, Index rows, Index cols) {
  return detail::Access::wrap<T>(detail::reshape(detail::Access::peek(matrix), rows, cols));
}

/// The rows that a vector names, in its order and with its repeats.
/// @throws ArgumentError, naming the position, for a row that does not exist.
template <class T>
[[nodiscard]] Matrix<T> take_rows(Matrix<T> matrix, Matrix<Index> rows) {
  return detail::Access::wrap<T>(
      detail::take_rows(detail::Access::peek(matrix), detail::Access::peek(rows)));
}

/// The same for columns.
template <class T>
[[nodiscard]] Matrix<T> take_cols(Matrix<T> matrix, Matrix<Index> cols) {
  return detail::Access::wrap<T>(
      detail::take_cols(detail::Access::peek(matrix), detail::Access::peek(cols)));
}

/// The rows whose cell in `mask` is not zero (NaN is not), in their order.
/// @throws ShapeError unless `mask` is a vector with a cell for each row.
template <class T, class M>
[[nodiscard]] Matrix<T> filter_rows(Matrix<T> matrix, Matrix<M> mask) {
  return detail::Access::wrap<T>(
      detail::filter_rows(detail::Access::peek(matrix), detail::Access::peek(mask)));
}

/// The same for columns.
template <class M, class Flag>
[[nodiscard]] detail::Like<M> filter_cols(M matrix, Matrix<Flag> mask) {
  return detail::wrap_as<M>(
      detail::filter_cols(detail::Access::peek(matrix), detail::Access::peek(mask)));
}

/// `count` rows, of which row g is the sum of the rows whose cell in `groups` is g.
/// @throws ShapeError unless `groups` is a vector with a cell for each row, ArgumentError, naming
/// the position, for a group outside [0, count).
template <class T>
[[nodiscard]] Matrix<detail::Total<T>> sum_by_group(Matrix<T> matrix, Matrix<Index> groups,
                                                    Index count) {
  return detail::Access::wrap<detail::Total<T>>(
      detail::sum_by_group(detail::Access::peek(matrix), detail::Access::peek(groups), count));
}

/// The same for means. A group without rows gets NaN.
template <class M>
[[nodiscard]] detail::RealLike<M> mean_by_group(M matrix, Matrix<Index> groups, Index count) {
  return detail::wrap_as<M>(detail::reduce_groups(
      detail::Reduction::mean, detail::Access::peek(matrix), detail::Access::peek(groups), count));
}

/// The same for minima. NaN spreads. A group without rows gets infinity, or the highest integer.
template <class M>
[[nodiscard]] detail::Like<M> min_by_group(M matrix, Matrix<Index> groups, Index count) {
  return detail::wrap_as<M>(detail::reduce_groups(
      detail::Reduction::min, detail::Access::peek(matrix), detail::Access::peek(groups), count));
}

/// The same for maxima. A group without rows gets minus infinity, or the lowest integer.
template <class M>
[[nodiscard]] detail::Like<M> max_by_group(M matrix, Matrix<Index> groups, Index count) {
  return detail::wrap_as<M>(detail::reduce_groups(
      detail::Reduction::max, detail::Access::peek(matrix), detail::Access::peek(groups), count));
}

}  // namespace spillway
