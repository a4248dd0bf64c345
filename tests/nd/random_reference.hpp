// A plain serial reference for arrays. It follows NumPy 2 and the public headers, and shares no
// code with the library. Its functions have the library's names and errors, so that one generic
// lambda can call either.
#pragma once

#include <functional>
#include <optional>
#include <spillway/array.hpp>
#include <string>
#include <vector>

#include "tests/support/host_matrix.hpp"

namespace spillway::test::host {

// Types

struct TypeFacts {
  DType type;
  const char* name;
  DTypeKind kind;
  int bits;
  int digits = 0;        ///< Of a real type: the significant bits,
  int top_exponent = 0;  ///< and the power of two that overflows.
};

[[nodiscard]] const std::vector<TypeFacts>& all_types();
[[nodiscard]] const TypeFacts& facts(DType type);
[[nodiscard]] bool is_real(DType type);
[[nodiscard]] Cell lowest(DType type);  ///< Finite.
[[nodiscard]] Cell highest(DType type);
[[nodiscard]] Cell epsilon(DType type);
[[nodiscard]] Cell smallest_normal(DType type);
/// The type in which the arithmetic of a real type is done.
[[nodiscard]] DType working_type(DType type);
[[nodiscard]] DType promoted(DType first, DType second);

__extension__ using Whole = __int128;
[[nodiscard]] Whole low_product(Whole a, Whole b);  ///< Its last 64 bits.
[[nodiscard]] Cell wrapped(Whole value, DType type);
/// Rounds, or truncates and wraps.
[[nodiscard]] Cell converted(Cell value, DType type);

// Arrays

/// A result before it is rounded, and how far from it the library may be.
struct Estimate {
  // NOLINTNEXTLINE(google-explicit-constructor): most results are exact
  Estimate(Cell centre, Cell error = 0) : value(centre), slack(error) {}

  Cell value, slack;
};

/// A slack that leaves open only the sign of a zero.
inline constexpr Cell either_zero = 0x1p-9000L;
/// Where neither NumPy nor the headers say what the result is.
inline const Estimate unspecified{0, infinity};

/// Thrown for a step that should not be in a program, such as one with too many cells.
struct Unsuitable {};

/// Counted from the start. @throws ShapeError if there is none such.
[[nodiscard]] int axis_among(int number, int ndim);

struct HostArray {
  HostArray() = default;
  /// Calls `cell` with each row-major position.
  HostArray(DType cell_type, Shape extents, const std::function<Estimate(Index)>& cell);
  /// A number, which takes the type of the arrays beside it.
  explicit HostArray(Scalar number);

  [[nodiscard]] int ndim() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] Index size() const { return std::ssize(cells); }
  [[nodiscard]] int axis(int number) const { return axis_among(number, ndim()); }
  [[nodiscard]] Index extent(int number) const { return shape[axis(number)]; }
  [[nodiscard]] bool is_exact() const { return highs.empty(); }
  /// Whether the library may give that cell at a row-major position.
  [[nodiscard]] bool allows(Index position, Cell cell) const;

  DType type = DType::float64;
  Shape shape;
  std::vector<Cell> cells;  ///< The lowest that are allowed,
  std::vector<Cell> highs;  ///< and the highest, unless all are the same. Operands have none.
  bool is_number = false;
};

[[nodiscard]] std::vector<std::byte> to_bytes(const HostArray& x);
[[nodiscard]] Cell cell_from(const std::byte* bytes, DType type);

[[nodiscard]] Index size_of(const Shape& shape);
/// NaN is the same as NaN, and 0 is not the same as -0.
[[nodiscard]] bool is_same(Cell a, Cell b);
[[nodiscard]] DType promoted(const HostArray& a, const HostArray& b);
/// @throws ArgumentError for a number that a whole type cannot hold.
[[nodiscard]] HostArray cast(const HostArray& x, DType type);

// Cell by cell

struct UnaryFunction {
  const char* name;
  Array (*library)(Array);
  std::function<HostArray(const HostArray&)> reference;
};

struct BinaryFunction {
  const char* name;
  Array (*library)(ArrayOrScalar, ArrayOrScalar);
  std::function<HostArray(const HostArray&, const HostArray&)> reference;
  Array& (Array::*in_place)(ArrayOrScalar) & = nullptr;
};

[[nodiscard]] const std::vector<UnaryFunction>& unary_functions();
[[nodiscard]] const std::vector<BinaryFunction>& binary_functions();
[[nodiscard]] HostArray call(const std::string& name, const HostArray& x);
[[nodiscard]] HostArray call(const std::string& name, const HostArray& a, const HostArray& b);
[[nodiscard]] HostArray where(const HostArray& condition, const HostArray& a, const HostArray& b);
[[nodiscard]] HostArray clip(const HostArray& x, const std::optional<HostArray>& low,
                             const std::optional<HostArray>& high);

// Moves

using Arrays = std::vector<HostArray>;

[[nodiscard]] HostArray reshape(HostArray x, Shape shape);
[[nodiscard]] HostArray permute_dims(const HostArray& x, const std::vector<int>& order);
[[nodiscard]] HostArray moveaxis(const HostArray& x, const Axes& from, const Axes& to);
[[nodiscard]] HostArray matrix_transpose(const HostArray& x);
[[nodiscard]] HostArray expand_dims(const HostArray& x, const Axes& chosen);
[[nodiscard]] HostArray squeeze(const HostArray& x, const Axes& chosen);
[[nodiscard]] Shape common_shape(const Shape& a, const Shape& b);
[[nodiscard]] HostArray broadcast_to(const HostArray& x, const Shape& shape);
[[nodiscard]] Arrays broadcast_arrays(Arrays arrays);
[[nodiscard]] HostArray concat(Arrays parts, std::optional<int> axis);
[[nodiscard]] HostArray stack(Arrays parts, int axis);
[[nodiscard]] Arrays unstack(const HostArray& x, int axis);
[[nodiscard]] HostArray flip(const HostArray& x, const Axes& chosen);
[[nodiscard]] HostArray roll(const HostArray& x, const std::vector<Index>& shifts,
                             const Axes& chosen);
[[nodiscard]] HostArray tile(const HostArray& x, std::vector<Index> counts);
[[nodiscard]] HostArray repeat(const HostArray& x, const HostArray& counts,
                               std::optional<int> axis);
[[nodiscard]] HostArray tril(const HostArray& x, Index diagonal);
[[nodiscard]] HostArray triu(const HostArray& x, Index diagonal);
[[nodiscard]] HostArray diagonal(const HostArray& x, Index offset);
[[nodiscard]] Arrays meshgrid(Arrays vectors, GridOrder order);
[[nodiscard]] HostArray take(const HostArray& x, const HostArray& positions,
                             std::optional<int> axis);
[[nodiscard]] HostArray take_along_axis(const HostArray& x, const HostArray& positions, int axis);
[[nodiscard]] Arrays nonzero(const HostArray& x);

/// For each of `ndim` axes, whether it is among `chosen`.
[[nodiscard]] std::vector<bool> marks_of(const Axes& chosen, int ndim);

/// The row-major positions that subscripts choose. Each `Array` among those stands for the next of
/// `arrays`.
[[nodiscard]] HostArray chosen_positions(const Shape& shape, const std::vector<Subscript>& list,
                                         const Arrays& arrays);
/// @throws ArgumentError if `value` is of a higher kind than `x`, or is a number beyond its type.
[[nodiscard]] HostArray assignable(const HostArray& x, const HostArray& value);
/// `x` with `value` broadcast over those positions.
[[nodiscard]] HostArray assigned(HostArray x, const HostArray& positions, HostArray value);

// Along lines

struct Reduction {
  std::string name;
  Axes over{};
  bool keepdims = false;
  std::optional<DType> type{};
  double ddof = 0;
};

[[nodiscard]] HostArray reduce(const HostArray& x, const Reduction& how);
[[nodiscard]] HostArray cumsum(const HostArray& x, std::optional<int> axis, const ScanOptions& how);
[[nodiscard]] HostArray cumprod(const HostArray& x, std::optional<int> axis,
                                const ScanOptions& how);
[[nodiscard]] HostArray softmax(const HostArray& x, int axis);
[[nodiscard]] HostArray diff(HostArray x, int axis, Index times);
[[nodiscard]] HostArray sort(const HostArray& x, int axis, const SortOptions& how);
[[nodiscard]] HostArray argsort(const HostArray& x, int axis, const SortOptions& how);
[[nodiscard]] HostArray searchsorted(const HostArray& sorted, const HostArray& cells,
                                     SearchSide side);
[[nodiscard]] HostArray isin(const HostArray& cells, const HostArray& candidates);

[[nodiscard]] HostArray vecdot(const HostArray& a, const HostArray& b, int axis);
[[nodiscard]] HostArray matmul(const HostArray& a, const HostArray& b);
[[nodiscard]] HostArray tensordot(const HostArray& a, const HostArray& b, const Axes& of_a,
                                  const Axes& of_b);
[[nodiscard]] HostArray outer(const HostArray& a, const HostArray& b);

struct Unique {
  HostArray values, counts, inverse, indices;
};
[[nodiscard]] Unique unique(const HostArray& x, const UniqueOptions& how);

}  // namespace spillway::test::host
