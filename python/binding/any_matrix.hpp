#pragma once

#include <memory>
#include <spillway/collected.hpp>
#include <utility>

#include "python/binding/casters.hpp"

namespace spillway::python {

/// A dense or sparse `Matrix` of any type, which a garbage collector may drop on one rank alone.
class AnyMatrix {
 public:
  AnyMatrix(const detail::Handle& matrix, DType type)
      : matrix_(std::static_pointer_cast<const detail::Handle>(
            detail::share_collected(matrix, std::make_shared<detail::Handle>(matrix)))),
        type_(type) {}
  template <class T>
  explicit AnyMatrix(const Matrix<T>& matrix)
      : AnyMatrix(detail::Access::peek(matrix), dtype_of<T>) {}

  [[nodiscard]] const detail::Handle& handle() const { return *matrix_; }
  [[nodiscard]] DType dtype() const { return type_; }
  /// Another of its type.
  [[nodiscard]] AnyMatrix with(const detail::Handle& matrix) const { return {matrix, type_}; }

  template <class T>
  [[nodiscard]] Matrix<T> as() const {
    if (type_ != dtype_of<T>) throw ArgumentError{"a matrix has the wrong type of cells"};
    return detail::Access::wrap<T>(*matrix_);
  }

 private:
  std::shared_ptr<const detail::Handle> matrix_;
  DType type_;
};

/// Calls `work` with a cell of that type, which must be one that can be sparse.
template <class Work>
auto with_sparse_type(DType type, const Work& work) {
  if (type == DType::float32) return work(float{});
  if (type == DType::float64) return work(double{});
  if (type == DType::int64) return work(Index{});
  throw ArgumentError{"a sparse matrix has cells of float32, float64 or int64"};
}

}  // namespace spillway::python
