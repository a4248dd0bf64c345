// Operations that are expressions in others, and so fuse as a program's own would.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <spillway/spillway.hpp>
#include <utility>

#include "kernels/fused/program.hpp"
#include "runtime/api/typed.hpp"
#include "runtime/graph/build.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway::detail {
namespace {

/// Whether it is settled, or a few cell-wise steps away from values that are.
bool is_plain(const Node& node, int steps = 4) {
  const auto expression = node.state().expression;
  if (node.depth() == 0 || !expression) return true;
  return steps > 0 && is_cheap(expression->op->form()) &&
         std::ranges::all_of(expression->inputs,
                             [&](const Handle& input) { return is_plain(*input.node, steps - 1); });
}

/// Whether the lines along an axis are rows too long for a kernel to hold, so that a sum which
/// waits for their highest cells would read them again. A product's kernel has its own ways.
bool has_long_rows(const Handle& matrix, Axis axis) {
  if (is_sparse(matrix) || axis != (matrix.transposed ? per_col : per_row)) return false;
  const runtime::Cuts& cols = matrix.node->layout().cols;
  return (cols.count() > 1 || cols.extent() > kernels::Program::max_row_width) &&
         is_plain(*matrix.node);
}

template <Real T>
Matrix<T> exp_tail(Matrix<T> x, Axis axis) {
  return Access::wrap<T>(reduce(Reduction::exp_tail, Access::take(x), axis, 0));
}

template <Real T>
Matrix<T> sum_of_squares(const Matrix<T>& x, Axis axis) {
  return sum(x * x, axis);
}

Matrix<float> euclidean(const Matrix<float>& x, Axis axis) {
  return sqrt(sum_of_squares(x.cast<double>(), axis)).cast<float>();
}

/// Blue's method: huge and tiny cells are scaled and summed apart, all in one pass.
Matrix<double> euclidean(const Matrix<double>& x, Axis axis) {
  constexpr double up = 0x1p600;
  constexpr double down = 0x1p-600;
  const Matrix<double> is_huge = abs(x) > 0x1p480;
  const Matrix<double> is_tiny = abs(x) < 0x1p-480;
  const auto huge = sum_of_squares(where(is_huge, x, 0) * down, axis);
  const auto plain = sum_of_squares(where(is_huge == is_tiny, x, 0), axis);
  const auto tiny = sum_of_squares(where(is_tiny, x, 0) * up, axis);
  return where(huge, sqrt(huge + plain * down * down) * up,
               where(plain, sqrt(plain + tiny * down * down), sqrt(tiny) * down));
}

}  // namespace

Handle norm(Handle matrix, Axis axis, double order) {
  runtime::check_assigned("norm", matrix);
  runtime::check_axis("norm", axis);
  if (order != 1 && order != 2 && order != INFINITY) {
    throw ArgumentError{
        fmt::format("norm: order is {}; valid values are 1, 2 and infinity", order)};
  }
  const bool is_sum = order == 1 || reduces_no_cells(matrix, axis);
  return with_real(std::move(matrix), [&](const auto& x) {
    if (is_sum) return sum(abs(x), axis);
    return order == 2 ? euclidean(x, axis) : max(abs(x), axis);
  });
}

Handle clip(Handle matrix, Operand low, Operand high) {
  runtime::check_assigned("clip", matrix);
  std::vector<Handle> matrices{matrix};
  for (const Operand* bound : {&low, &high}) {
    if (bound->is_number) continue;
    runtime::check_together("clip", matrix, bound->matrix);
    matrices.push_back(bound->matrix);
  }
  runtime::check_broadcast("clip", std::exchange(matrices, {}));
  return binary(Operation::minimum,
                {binary(Operation::maximum, {std::move(matrix)}, std::move(low))}, std::move(high));
}

Handle test_cells(Handle matrix, Axis axis, bool wants_all) {
  const char* const name = wants_all ? "all_of" : "any";
  runtime::check_assigned(name, matrix);
  runtime::check_axis(name, axis);
  const Reduction of_cells = wants_all ? Reduction::min : Reduction::max;
  const Reduction of_none = wants_all ? Reduction::prod : Reduction::sum;
  const Reduction reduction = reduces_no_cells(matrix, axis) ? of_none : of_cells;
  const ElementType type = matrix.node->type();
  return cast(
      reduce(reduction, binary(Operation::not_equal, {std::move(matrix)}, {{}, true, 0}), axis),
      type);
}

Handle logsumexp(Handle matrix, Axis axis) {
  runtime::check_assigned("logsumexp", matrix);
  runtime::check_axis("logsumexp", axis);
  const bool is_empty = reduces_no_cells(matrix, axis);
  const bool is_long = has_long_rows(matrix, axis);
  return with_real(std::move(matrix), [&](const auto& x) {
    if (is_empty) return log(sum(x, axis));
    const auto top = max(x, axis);
    if (is_long) return log1p(exp_tail(x, axis)) + top;
    // The highest cells each give exactly 1. Added to that, the others would lose their digits.
    const auto ties = sum(x == top, axis);
    const auto others = sum(where(x == top, 0, exp(x - top)), axis);
    return log1p(others + (ties - 1)) + top;
  });
}

Handle softmax(Handle matrix) {
  runtime::check_assigned("softmax", matrix);
  if (cols(matrix) == 0) return to_dense(matrix);
  const bool is_long = has_long_rows(matrix, per_row);
  return with_real(std::move(matrix), [&](const auto& x) {
    const auto top = max(x, per_row);
    const auto weights = exp(x - top);
    // A highest cell that is infinite makes its own weight NaN.
    if (is_long) return weights / (exp_tail(x, per_row) + exp(top - top));
    return weights / sum(weights, per_row);
  });
}

}  // namespace spillway::detail
