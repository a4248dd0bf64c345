#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/nd/batches.hpp"
#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/frames.hpp"
#include "runtime/nd/mapping.hpp"
#include "runtime/nd/subscripts.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

[[noreturn]] void refuse_pair(const char* name, const Array& left, const Array& right,
                              std::string_view why) {
  throw ShapeError{fmt::format("{}: left is {} and right is {}: {}", name, describe(left),
                               describe(right), why)};
}

void promote_pair(const char* name, Array& left, Array& right) {
  check_together(name, left, right);
  const DType type = result_type(left.dtype(), right.dtype());
  left = left.cast(type);
  right = right.cast(type);
}

/// Every row of `left`, wherever it lies, times the only matrix of `right`.
Array times_one_matrix(Array left, Array right) {
  const int last = right.ndim() - 1;
  detail::Handle factor =
      to_matrix(open("matmul", std::move(right)), axes_between(0, last), {last});
  const int along = left.ndim() - 1;
  Lines lines(open("matmul", std::move(left)), {along});
  return wrap("matmul", lines.with(detail::matmul(lines.take(), std::move(factor))));
}

/// Both have at least two axes, and the result has `shape` and cells.
Array times_matrices(Array left, Array right, const Shape& shape) {
  if (product_of(batch_shape_of(right)) == 1) {
    return reshape(times_one_matrix(std::move(left), std::move(right)), shape);
  }
  const auto [m, k, n] = std::array{left.extent(-2), left.extent(-1), right.extent(-1)};
  // A reduction shares a long sum out.
  if (m == 1 && n == 1) {
    return reshape(vecdot(std::move(left), matrix_transpose(std::move(right))), shape);
  }
  const bool is_small = runtime::batch::is_small(*matrix_in("matmul", left).node->engine(),
                                                 left.dtype(), std::max({m * k, k * n, m * n}));
  if (product_of(batch_shape_of(left)) == 1 && (!is_small || n == 1)) {
    Array turned =
        times_one_matrix(matrix_transpose(std::move(right)), matrix_transpose(std::move(left)));
    return reshape(matrix_transpose(std::move(turned)), shape);
  }
  Batches batches("matmul", {shape.begin(), shape.end() - 2},
                  list_of_arrays(std::move(left), std::move(right)));
  if (is_small) {
    return batches.together([&](std::vector<runtime::batch::Batch> pair) {
      return std::vector{
          runtime::batch::multiply(batches.count(), std::move(pair[0]), std::move(pair[1]))};
    })[0];
  }
  return batches.one_by_one([](std::vector<detail::Handle> pair) {
    return std::vector{detail::matmul(std::move(pair[0]), std::move(pair[1]))};
  })[0];
}

/// Moves the vectors of both to the last axis, and checks them.
void align_vectors(const char* name, Array& left, Array& right, int axis) {
  promote_pair(name, left, right);
  Array first = moveaxis(left, checked_axis(name, axis, left.ndim()), -1);
  Array second = moveaxis(right, checked_axis(name, axis, right.ndim()), -1);
  if (first.extent(-1) != second.extent(-1)) {
    refuse_pair(name, left, right, "their vectors differ in length");
  }
  if (!common_shape(first.shape(), second.shape())) {
    refuse_pair(name, left, right, "their other axes do not broadcast");
  }
  left = std::move(first);
  right = std::move(second);
}

}  // namespace

Array matmul(Array left, Array right) {
  check_together("matmul", left, right);
  if (left.ndim() == 0 || right.ndim() == 0)
    refuse_pair("matmul", left, right, "each needs an axis");
  if (left.extent(-1) != right.extent(right.ndim() == 1 ? 0 : -2)) {
    refuse_pair("matmul", left, right, "their inner extents differ");
  }
  const auto batch_shape = common_shape(batch_shape_of(left), batch_shape_of(right));
  if (!batch_shape) refuse_pair("matmul", left, right, "their batches do not broadcast");
  promote_pair("matmul", left, right);
  AxisList added;
  if (left.ndim() == 1) added.push_back(-2);
  if (right.ndim() == 1) added.push_back(-1);
  if (left.ndim() == 1) left = expand_dims(std::move(left), 0);
  if (right.ndim() == 1) right = expand_dims(std::move(right), 1);
  const Shape shape = followed_by(*batch_shape, {left.extent(-2), right.extent(-1)});
  if (checked_size("matmul", shape) == 0 || left.size() == 0) {
    Runtime owner = runtime_of(left);
    return squeeze(zeros(owner, shape, left.dtype()), added);
  }
  return squeeze(times_matrices(std::move(left), std::move(right), shape), added);
}

Array tensordot(Array left, Array right, const Axes& left_axes, const Axes& right_axes) {
  constexpr const char* name = "tensordot";
  check_together(name, left, right);
  const AxisList first = checked_axes(name, left_axes, left.ndim());
  const AxisList second = checked_axes(name, right_axes, right.ndim());
  if (extents_of(left.shape(), first) != extents_of(right.shape(), second)) {
    refuse_pair(name, left, right, "the extents of the summed axes differ");
  }
  promote_pair(name, left, right);
  const AxisList down = axes_besides(first, left.ndim());
  const AxisList across = axes_besides(second, right.ndim());
  const Shape shape =
      followed_by(extents_of(left.shape(), down), extents_of(right.shape(), across));
  checked_size(name, shape);
  detail::Handle product = detail::matmul(to_matrix(open(name, std::move(left)), down, first),
                                          to_matrix(open(name, std::move(right)), second, across));
  const auto split = static_cast<int>(down.size());
  return wrap(name, from_matrix(std::move(product), shape, axes_between(0, split),
                                axes_between(split, static_cast<int>(shape.size()))));
}

Array tensordot(Array left, Array right, int count) {
  check_together("tensordot", left, right);
  if (count < 0 || count > std::min(left.ndim(), right.ndim())) {
    refuse_pair("tensordot", left, right, fmt::format("they cannot be summed over {} axes", count));
  }
  const AxisList last = axes_between(left.ndim() - count, left.ndim());
  return tensordot(std::move(left), std::move(right), last, axes_between(0, count));
}

Array vecdot(Array left, Array right, int axis) {
  align_vectors("vecdot", left, right, axis);
  const DType type = left.dtype();
  const DType wide = kernels::arithmetic_type(type);
  Array terms = std::exchange(left, {}).cast(wide) * std::exchange(right, {}).cast(wide);
  return sum(std::move(terms), -1).cast(type);
}

Array cross(Array left, Array right, int axis) {
  const Array given = left;
  align_vectors("cross", left, right, axis);
  if (left.extent(-1) != 3) refuse_pair("cross", given, right, "their vectors must have 3 cells");
  std::vector<Array> parts;
  for (int i = 0; i < 3; ++i) {
    const Subscripts next{ellipsis, (i + 1) % 3};
    const Subscripts last{ellipsis, (i + 2) % 3};
    parts.push_back(left[next] * right[last] - left[last] * right[next]);
  }
  return stack(std::move(parts), axis);
}

Array outer(Array left, Array right) {
  check_together("outer", left, right);
  const Shape column{left.size(), 1};
  const Shape row{1, right.size()};
  return reshape(std::move(left), column) * reshape(std::move(right), row);
}

Array matrix_power(Array squares, Index power) {
  check_square("matrix_power", squares);
  if (power == 0) {
    Runtime owner = runtime_of(squares);
    const Index side = squares.extent(-1);
    return broadcast_to(eye(owner, side, side, 0, squares.dtype()), squares.shape());
  }
  if (power < 0) squares = inverse(std::move(squares));
  std::optional<Array> result;
  for (; power != 0; power /= 2) {
    if (power % 2 != 0) result = result ? matmul(std::move(*result), squares) : squares;
    if (power / 2 != 0) squares = matmul(squares, squares);
  }
  return std::move(result).value();
}

}  // namespace spillway
