#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <span>
#include <spillway/array/dtype.hpp>
#include <spillway/detail/frame.hpp>
#include <spillway/runtime.hpp>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace spillway {

using Shape = std::vector<Index>;

struct ArrayOrScalar;
struct Subscripts;

/// A dense array of 0 to 8 axes. Like a `Matrix`, it is a value: copies and slices are cheap and
/// independent, and most operations only describe their result.
///
/// A negative axis or position counts from the end. An axis that does not exist, or shapes that do
/// not fit, are a `ShapeError` at the call, and types that do not an `ArgumentError`.
class SPILLWAY_API Array {
 public:
  static constexpr int most_axes = 8;

  /// Holds nothing until assigned: it has no axes and no cells, and any other use is an
  /// `ArgumentError`.
  Array() = default;
  /// With two axes, and the same blocks. A sparse matrix is taken as its `to_dense()`.
  template <Element T>
  explicit Array(Matrix<T> matrix) : Array(detail::Access::take(matrix)) {}
  Array(const Array& other) : matrix_(other.matrix_), frame_(other.frame_) {}
  Array(Array&& other) noexcept;
  Array& operator=(const Array& other) &;  // `&`: assigning to a slice must not compile
  Array& operator=(Array&& other) & noexcept;
  ~Array() = default;

  [[nodiscard]] Shape shape() const;
  [[nodiscard]] int ndim() const { return static_cast<int>(frame_.count); }
  [[nodiscard]] Index extent(int axis) const;
  [[nodiscard]] Index size() const;
  [[nodiscard]] DType dtype() const;

  /// It copies nothing if the array came from a matrix, or is a slice or the transpose of one.
  /// @throws ShapeError unless there are two axes, ArgumentError unless the cells are `T`.
  template <Element T>
  [[nodiscard]] Matrix<T> to_matrix() const {
    return detail::Access::wrap<T>(to_handle(dtype_of<T>));
  }

  /// As `Matrix::cast`.
  [[nodiscard]] Array cast(DType type) const;

  /// NumPy's indexing: see `Subscript`. Index arrays and masks wait for their cells.
  /// @throws ShapeError for too many subscripts, or a number or a mask that does not fit its axes.
  /// ArgumentError for a step of 0, or an index array with a position that does not exist.
  [[nodiscard]] Array operator[](const Subscripts& subscripts) const;

  /// Replaces those cells with `value`, which is broadcast over them. Where index arrays name a
  /// cell more than once, the last in row-major order wins. An error leaves the array as it was.
  /// @throws ArgumentError also if `value` is of a higher `DTypeKind` than the array.
  void set(const Subscripts& subscripts, ArrayOrScalar value) &;

  // These keep the shape and the type, and so have the errors of `set`.
  Array& operator+=(ArrayOrScalar other) &;
  Array& operator-=(ArrayOrScalar other) &;
  Array& operator*=(ArrayOrScalar other) &;
  Array& operator/=(ArrayOrScalar other) &;
  Array& operator&=(ArrayOrScalar other) &;
  Array& operator|=(ArrayOrScalar other) &;
  Array& operator^=(ArrayOrScalar other) &;
  Array& operator<<=(ArrayOrScalar other) &;
  Array& operator>>=(ArrayOrScalar other) &;

  /// Starts the pending work and keeps its result, as `Matrix::eval` does.
  Array eval() const;  // NOLINT(modernize-use-nodiscard): also called for its effect

  // Reads wait for the value and throw its failure. `dtype()` must promote to `T`.

  /// The only cell, whatever the number of axes.
  template <Element T>
  [[nodiscard]] T item() const {
    T cell{};
    read("item", dtype_of<T>, &cell, 1);
    return cell;
  }

  /// Every cell, row-major.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    auto cells = detail::room_for<T>(size());
    read("to_vector", dtype_of<T>, cells.data(), cells.size());
    return detail::as_vector<T>(std::move(cells));
  }

  /// @throws ShapeError unless there is room for exactly `size()` cells.
  template <Element T>
  void copy_to(std::span<T> row_major) const {
    read("copy_to", dtype_of<T>, row_major.data(), row_major.size());
  }

  /// The same for a caller that knows the type only at run time.
  void copy_bytes_to(std::span<std::byte> row_major) const;

 private:
  friend struct detail::ArrayAccess;
  friend void add_parts(detail::ResultParts& parts, Array& result) {
    parts.matrices.push_back(&result.matrix_);
    parts.numbers.push_back(std::as_writable_bytes(std::span(&result.frame_, 1)));
  }

  explicit Array(detail::Handle matrix);
  [[nodiscard]] detail::Handle to_handle(DType type) const;
  void read(const char* operation, DType type, void* to, std::size_t count) const;
  Array& update(const char* operation, const Array& result);

  detail::Handle matrix_;
  detail::Frame frame_;
  detail::ChangeMark mark_;  ///< Of this variable, so it is not copied.
};

template <>
inline constexpr bool detail::is_loop_result<Array> = true;

// NOLINTBEGIN(google-explicit-constructor): each of these stands for any of several things

/// An operand. Of two, at least one must be an array.
struct ArrayOrScalar {
  ArrayOrScalar(Array cells) : array(std::move(cells)) {}
  template <std::convertible_to<Scalar> Number>
  ArrayOrScalar(Number value) : number(value) {}

  Array array;
  std::optional<Scalar> number;
};

/// Python's `start:stop:step`. Ends beyond the axis are clipped.
struct Slice {
  std::optional<Index> start{}, stop{};
  Index step = 1;
};

/// Inserts an axis of one cell.
inline constexpr struct NewAxis {
} new_axis;
/// Stands for all the axes that no other subscript takes.
inline constexpr struct Ellipsis {
} ellipsis;

/// A position, which drops its axis; a `Slice`, or a `Range` such as `all`; `new_axis`; `ellipsis`;
/// an array of integers; or a mask, which is an array of `bool` and takes as many axes as it has.
///
/// Index arrays are broadcast together, and a mask counts as the positions of its true cells. Their
/// shape takes their place in the result, or comes first if other subscripts stand between them.
struct Subscript {
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Subscript(Integer position)
      // An unsigned number beyond `Index` must not come to count from the end.
      : value(std::in_range<Index>(+position) ? static_cast<Index>(position) : all.end) {}
  Subscript(Slice slice) : value(slice) {}
  Subscript(Range range) : value(Slice{range.begin, range.end}) {}
  Subscript(NewAxis mark) : value(mark) {}
  Subscript(Ellipsis mark) : value(mark) {}
  Subscript(Array array) : value(std::move(array)) {}

  std::variant<Index, Slice, NewAxis, Ellipsis, Array> value;
};

/// One subscript, or several in braces: `a[{0, all, Slice{.step = -1}}]`.
struct Subscripts {
  template <std::convertible_to<Subscript> One>
  Subscripts(One only) : list{Subscript(std::move(only))} {}
  Subscripts(std::initializer_list<Subscript> several) : list(several) {}
  Subscripts(std::vector<Subscript> several) : list(std::move(several)) {}

  std::vector<Subscript> list;
};

/// One axis, several in braces, or by default all of them.
struct Axes {
  Axes() = default;
  Axes(int axis) : list(std::vector{axis}) {}
  Axes(std::initializer_list<int> axes) : list(axes) {}
  Axes(std::vector<int> axes) : list(std::move(axes)) {}

  std::optional<std::vector<int>> list;
};
inline const Axes all_axes;

// NOLINTEND(google-explicit-constructor)

/// Starts several results together, so that they share passes over their inputs.
SPILLWAY_API void eval(const std::vector<Array>& results);
template <std::same_as<Array>... More>
void eval(const Array& first, const More&... more) {
  eval(std::vector<Array>{first, more...});
}

/// As for a matrix.
SPILLWAY_API void explain(const Array& array, std::ostream& to);
[[nodiscard]] SPILLWAY_API Runtime runtime_of(const Array& array);
SPILLWAY_API std::ostream& operator<<(std::ostream& out, const Array& array);
/// For GoogleTest: the shape and the type. It reads nothing.
SPILLWAY_API void PrintTo(const Array& array, std::ostream* out);
[[nodiscard]] SPILLWAY_API std::string to_string(const Array& array);

}  // namespace spillway
