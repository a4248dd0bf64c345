// Making sparse matrices from dense ones on the devices. `Runtime` makes them from the host.
#pragma once

#include <spillway/indexing.hpp>
#include <spillway/matrix.hpp>

namespace spillway {

/// A sparse matrix from three vectors of one length. Duplicates add up, in their order.
/// @throws ArgumentError, naming the position, if a cell lies outside the matrix.
template <Real T>
[[nodiscard]] Matrix<T> from_coo(Index rows, Index cols, Matrix<Index> row, Matrix<Index> col,
                                 Matrix<T> value) {
  using detail::Access;
  return Access::wrap<T>(
      detail::from_coo(rows, cols, Access::peek(row), Access::peek(col), Access::peek(value)));
}

/// A sparse matrix with a row for each label, and a 1 in the label's column.
/// @throws ArgumentError, naming the position, for a label outside [0, classes).
template <Real T>
[[nodiscard]] Matrix<T> one_hot(Matrix<Index> labels, Index classes) {
  return detail::Access::wrap<T>(
      detail::one_hot(detail::Access::peek(labels), classes, detail::element_type<T>));
}

}  // namespace spillway
