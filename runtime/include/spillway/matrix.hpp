#pragma once

#include <cstddef>
#include <iosfwd>
#include <span>
#include <spillway/detail/operands.hpp>
#include <spillway/range.hpp>
#include <spillway/types.hpp>
#include <string>
#include <utility>
#include <vector>

namespace spillway {

namespace detail {
SPILLWAY_API std::ostream& print(std::ostream& out, const Handle& matrix);
SPILLWAY_API void print_for_test(std::ostream& out, const Handle& matrix);
}  // namespace detail

/// A matrix's cells that are not zero. Those of row i lie from `offsets[i]` up to `offsets[i + 1]`,
/// with ascending columns.
template <Element T>
struct Csr {
  std::vector<Index> offsets, columns;
  std::vector<T> values;
};

/// A dense or sparse matrix, sharded over the devices. A value: copies are cheap and independent.
///
/// Cell-wise operations, reductions and products of dense matrices only describe their result;
/// reads and `eval` compute it. Most others start at once. In one process, any thread may read a
/// matrix. It keeps its runtime's state alive. Element types never mix: cast first.
template <Element T>
class Matrix {
 public:
  using value_type = T;

  /// Holds nothing until assigned: its extents are 0, and any other use is an `ArgumentError`.
  Matrix() = default;
  Matrix(const Matrix& other) : handle_(other.handle_) {}
  Matrix(Matrix&& other) noexcept : handle_(other.release()) {}
  Matrix& operator=(const Matrix& other) & {  // `&`: assigning to a slice must not compile
    if (this == &other) return *this;
    detail::check_change(mark_, handle_);
    handle_ = other.handle_;
    return *this;
  }
  Matrix& operator=(Matrix&& other) & noexcept {
    if (detail::may_change(mark_, handle_)) handle_ = other.release();
    return *this;
  }
  ~Matrix() = default;

  [[nodiscard]] Index rows() const { return detail::rows(handle_); }
  [[nodiscard]] Index cols() const { return detail::cols(handle_); }
  [[nodiscard]] bool is_sparse() const { return detail::is_sparse(handle_); }

  /// The transpose. Moves no data by itself.
  [[nodiscard]] Matrix t() const { return detail::Access::wrap<T>(detail::transpose(handle_)); }

  /// @throws ShapeError if a range is reversed or out of bounds.
  [[nodiscard]] Matrix slice(Range rows, Range cols = all) const {
    return detail::Access::wrap<T>(detail::slice(handle_, rows, cols));
  }

  /// Replaces a rectangle with `value`, which is broadcast over it. Copies of this matrix keep
  /// their cells, and share the blocks that the rectangle does not touch.
  /// @throws ShapeError if the rectangle is out of bounds or `value` does not fit it.
  void set(Range rows, Range cols, Matrix value) & {
    detail::check_change(mark_, handle_);
    detail::set(handle_, rows, cols, detail::Access::take(value));
  }

  /// The same with a number in every cell of the rectangle.
  template <detail::ScalarFor<Matrix> Number>
  void set(Range rows, Range cols, Number value) & {
    const std::uint64_t bits = detail::to_operand<T>(value).bits;
    set(rows, cols, detail::Access::wrap<T>(detail::number_beside("set", handle_, bits)));
  }

  /// Real to `Index` truncates; NaN and numbers out of range become the lowest `Index`. Integers
  /// wrap around into narrower ones, and `bool` is whether a cell is not zero. Only matrices of
  /// `float`, `double` and `Index` stay sparse.
  template <Element U>
  [[nodiscard]] Matrix<U> cast() const {
    return detail::Access::wrap<U>(detail::cast(handle_, detail::element_type<U>));
  }

  /// The result is made a block at a time wherever it is used, until it is evaluated.
  [[nodiscard]] Matrix to_dense() const {
    return detail::Access::wrap<T>(detail::to_dense(handle_));
  }
  /// Stores exactly the cells that are not zero.
  [[nodiscard]] Matrix to_sparse() const {
    return detail::Access::wrap<T>(detail::to_sparse(handle_));
  }

  /// Starts the pending work and keeps its result. It does not wait for the result, though it may
  /// wait for earlier tasks to reach their devices.
  Matrix eval() const {  // NOLINT(modernize-use-nodiscard): also called for its effect
    detail::eval({&handle_});
    return *this;
  }

  /// The cell of a 1 x 1 matrix. Like every read, it waits for the value and throws its failure.
  [[nodiscard]] T item() const {
    T cell{};
    detail::read_item(handle_, &cell);
    return cell;
  }

  [[nodiscard]] T at(Index row, Index col) const {
    T cell{};
    detail::read_cell(handle_, row, col, &cell);
    return cell;
  }

  /// The number of cells that are not zero.
  [[nodiscard]] Index nnz() const { return detail::count_nonzero(handle_); }

  /// Every cell, row-major.
  [[nodiscard]] std::vector<T> to_vector() const {
    auto cells = detail::room_for<T>(rows() * cols());
    detail::read_all(handle_, cells.data(), cells.size());
    return detail::as_vector<T>(std::move(cells));
  }

  /// Every cell, row-major, into the caller's memory, which saves clearing a new vector.
  /// @throws ShapeError unless there is room for exactly `rows() * cols()` cells.
  void copy_to(std::span<T> row_major) const {
    detail::read_all(handle_, row_major.data(), row_major.size());
  }

  /// Of a dense matrix too.
  [[nodiscard]] Csr<T> to_csr() const {
    Csr<T> csr;
    detail::read_csr(handle_, csr.offsets, csr.columns, [&](std::span<const std::byte> bytes) {
      const T* values = reinterpret_cast<const T*>(bytes.data());
      csr.values.insert(csr.values.end(), values, values + bytes.size() / sizeof(T));
    });
    return csr;
  }

  /// The reverse of `Runtime::from_local_rows`: each rank takes `local_rows` rows, in rank order.
  /// @throws ShapeError unless they add up to `rows()`.
  [[nodiscard]] std::vector<T> to_local_rows(Index local_rows) const {
    detail::Room<T> cells;
    detail::read_local_rows(handle_, local_rows, [&]() -> void* {
      cells = detail::room_for<T>(local_rows * cols());
      return cells.data();
    });
    return detail::as_vector<T>(std::move(cells));
  }

  /// `a += b` is `a = a + b`, so `a` may grow by broadcasting. An error leaves `a` as it was.
  template <class B>
    requires detail::Operands<Matrix, B>
  Matrix& operator+=(B b) & {
    return update(detail::Operation::add, b);
  }
  template <class B>
    requires detail::Operands<Matrix, B>
  Matrix& operator-=(B b) & {
    return update(detail::Operation::subtract, b);
  }
  template <class B>
    requires detail::Operands<Matrix, B>
  Matrix& operator*=(B b) & {
    return update(detail::Operation::multiply, b);
  }
  template <class B>
    requires detail::Operands<Matrix, B> && Floating<T>
  Matrix& operator/=(B b) & {
    return update(detail::Operation::divide, b);
  }

  template <class B>
    requires detail::MixedMatrices<Matrix, B>
  detail::MustCast operator=(B) & = delete;  // use cast<T>()
  template <class B>
    requires detail::MixedOperands<Matrix, B>
  detail::MustCast set(Range, Range, B) & = delete;  // use cast<T>()
  template <class B>
    requires detail::MixedOperands<Matrix, B>
  detail::MustCast operator+=(B) & = delete;  // use cast<T>()
  template <class B>
    requires detail::MixedOperands<Matrix, B>
  detail::MustCast operator-=(B) & = delete;  // use cast<T>()
  template <class B>
    requires detail::MixedOperands<Matrix, B>
  detail::MustCast operator*=(B) & = delete;  // use cast<T>()
  template <class B>
    requires detail::MixedOperands<Matrix, B>
  detail::MustCast operator/=(B) & = delete;  // use cast<T>()

 private:
  friend struct detail::Access;

  template <class B>
  Matrix& update(detail::Operation operation, B& b) {
    detail::check_change(mark_, handle_);
    handle_ = detail::binary(operation, {handle_}, detail::to_operand<T>(b));
    return *this;
  }

  detail::Handle release() noexcept { return detail::release(handle_, mark_); }

  detail::Handle handle_;
  detail::ChangeMark mark_;  ///< Of this variable, so it is not copied.
};

/// Prints the cells as NumPy does, in the stream's precision, notation and width. Of more than 1000
/// it shows, and computes, only the corners. It is a read: every rank must make it, and does so
/// even if its stream has failed or been silenced.
template <class M>
  requires detail::is_matrix<M>  // so that an operator of the program's own takes precedence
std::ostream& operator<<(std::ostream& out, const M& matrix) {
  return detail::print(out, detail::Access::peek(matrix));
}

/// GoogleTest calls this only on the ranks where a test fails, so with several it gives the shape
/// and reads nothing. It prints a value's failure rather than throw it.
template <class M>
  requires detail::is_matrix<M>
void PrintTo(const M& matrix, std::ostream* out) {
  detail::print_for_test(*out, detail::Access::peek(matrix));
}

/// A line with the shape and the type, and then what a new stream would print. It is a read.
template <class T>
[[nodiscard]] std::string to_string(const Matrix<T>& matrix) {
  return detail::to_string(detail::Access::peek(matrix));
}

/// Starts several results together, so that they share passes over their inputs.
template <class... T>
void eval(const Matrix<T>&... results) {
  detail::eval({&detail::Access::peek(results)...});
}

template <class T>
void eval(const std::vector<Matrix<T>>& results) {
  std::vector<const detail::Handle*> handles;
  handles.reserve(results.size());
  for (const Matrix<T>& result : results) handles.push_back(&detail::Access::peek(result));
  detail::eval(handles);
}

}  // namespace spillway
