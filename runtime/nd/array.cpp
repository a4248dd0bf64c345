// An array as a variable, its conversions, and reads.
#include <fmt/format.h>

#include <utility>

#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/frames.hpp"
#include "runtime/nd/subscripts.hpp"
#include "runtime/ops/call.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

Array::Array(detail::Handle matrix) {
  if (!matrix.node) return;
  const Shape shape{detail::rows(matrix), detail::cols(matrix)};
  if (detail::is_sparse(matrix)) matrix = detail::to_dense(matrix);
  Array made = wrap("Array", from_matrix(std::move(matrix), shape, {0}, {1}));
  matrix_ = std::move(made.matrix_);
  frame_ = made.frame_;
}

Array::Array(Array&& other) noexcept
    : matrix_(detail::release(other.matrix_, other.mark_)), frame_(other.frame_) {
  if (!other.matrix_.node) other.frame_.count = 0;
}

Array& Array::operator=(const Array& other) & {
  if (this == &other) return *this;
  detail::check_change(mark_, matrix_);
  matrix_ = other.matrix_;
  frame_ = other.frame_;
  return *this;
}

Array& Array::operator=(Array&& other) & noexcept {
  if (!detail::may_change(mark_, matrix_)) return *this;
  Array taken(std::move(other));
  matrix_ = std::move(taken.matrix_);
  frame_ = taken.frame_;
  return *this;
}

Shape Array::shape() const {
  Shape extents(frame_.count);
  for (std::size_t i = 0; i < extents.size(); ++i) extents[i] = frame_.axes.at(i).extent;
  return extents;
}

Index Array::extent(int axis) const {
  return frame_.axes.at(checked_axis("extent", axis, ndim())).extent;
}

Index Array::size() const { return matrix_.node ? product_of(shape()) : 0; }

DType Array::dtype() const { return matrix_in("dtype", *this).node->type(); }

detail::Handle Array::to_handle(DType type) const {
  Shaped cells = open("to_matrix", *this);
  if (ndim() != 2) {
    throw ShapeError{
        fmt::format("to_matrix: {} has not two axes; reshape it first", describe(*this))};
  }
  if (type != dtype()) {
    throw ArgumentError{fmt::format("to_matrix: {} is no matrix of {}; cast it first",
                                    describe(*this), kernels::name_of(type))};
  }
  return runtime::nd::to_matrix(std::move(cells), {0}, {1});
}

Array Array::cast(DType type) const {
  std::ignore = kind_of(type);
  Shaped cells = open("cast", *this);
  return wrap("cast", {detail::cast(std::move(cells.matrix), type), std::move(cells.axes)});
}

Array Array::operator[](const Subscripts& subscripts) const { return select(*this, subscripts); }

void Array::set(const Subscripts& subscripts, ArrayOrScalar value) & {
  detail::check_change(mark_, matrix_);
  assign(*this, subscripts, std::move(value));
}

Array& Array::update(const char* operation, const Array& result) {
  if (result.shape() != shape()) {
    throw ShapeError{fmt::format("{}: {} cannot take a result of the shape {}", operation,
                                 describe(*this), text_of(result.shape()))};
  }
  check_assignable(operation, *this, result);
  const Array changed = result.cast(dtype());
  return *this = changed;
}

// NOLINTBEGIN(bugprone-macro-parentheses): these are operators
#define SPILLWAY_UPDATE(name, sign)                               \
  Array& Array::operator name(ArrayOrScalar other)& {             \
    return update("operator" #name, *this sign std::move(other)); \
  }
SPILLWAY_UPDATE(+=, +)
SPILLWAY_UPDATE(-=, -)
SPILLWAY_UPDATE(*=, *)
SPILLWAY_UPDATE(/=, /)
SPILLWAY_UPDATE(&=, &)
SPILLWAY_UPDATE(|=, |)
SPILLWAY_UPDATE(^=, ^)
SPILLWAY_UPDATE(<<=, <<)
SPILLWAY_UPDATE(>>=, >>)
#undef SPILLWAY_UPDATE
// NOLINTEND(bugprone-macro-parentheses)

Array Array::eval() const {
  detail::eval({&matrix_in("eval", *this)});
  return *this;
}

void Array::read(const char* operation, DType type, void* to, std::size_t count) const {
  std::ignore = matrix_in(operation, *this);
  if (!can_cast(dtype(), type)) {
    throw ArgumentError{fmt::format("{}: {} cannot be read as {} without loss; cast it first",
                                    operation, describe(*this), kernels::name_of(type))};
  }
  if (std::cmp_not_equal(count, size())) {
    throw ShapeError{
        fmt::format("{}: {} has {} cells, not {}", operation, describe(*this), size(), count)};
  }
  detail::read_all(detail::cast(in_row_major(open(operation, *this)), type), to, count);
}

void Array::copy_bytes_to(std::span<std::byte> row_major) const {
  const std::size_t size_bytes = size() * kernels::size_of(dtype());
  if (row_major.size() != size_bytes) {
    throw ShapeError{fmt::format("copy_bytes_to: {} has {} bytes, not {}", describe(*this),
                                 size_bytes, row_major.size())};
  }
  read("copy_bytes_to", dtype(), row_major.data(), size());
}

void eval(const std::vector<Array>& results) {
  std::vector<const detail::Handle*> matrices;
  matrices.reserve(results.size());
  for (const Array& result : results) matrices.push_back(&matrix_in("eval", result));
  detail::eval(matrices);
}

void explain(const Array& array, std::ostream& to) {
  detail::explain(matrix_in("explain", array), &to);
}

Runtime runtime_of(const Array& array) {
  return detail::runtime_of(matrix_in("runtime_of", array), "runtime_of");
}

}  // namespace spillway
