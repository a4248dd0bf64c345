// The operations' entry points: each checks its arguments, builds its nodes and bounds the graph.
#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>
#include <utility>

#include "runtime/api/checks.hpp"
#include "runtime/graph/build.hpp"
#include "runtime/graph/iteration.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/sparse/operations.hpp"
#include "scheduler/ranks/rounds.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

/// An operand as a matrix of the same runtime as `peer`.
Handle to_matrix(std::string_view operation, Operand operand, const Handle& peer,
                 ElementType type) {
  if (operand.is_number) return make_number(peer.node->engine(), type, operand.bits);
  check_together(operation, peer, operand.matrix);
  return std::move(operand.matrix);
}

/// `build` makes the result from dense operands.
template <class Build>
Handle cellwise(Operation operation, std::vector<Handle> operands, const Build& build) {
  if (std::ranges::none_of(operands, is_sparse)) return build(std::move(operands));
  AsideIfLocal aside(operands[0]);
  for (const Handle& operand : operands) aside.consider(operand);
  return sparse::cellwise(operation, operands, build);
}

Handle build_map(Operation operation, std::vector<Handle> operands) {
  return cellwise(operation, std::move(operands), [operation](std::vector<Handle> dense) {
    const ElementType type = dense[0].node->type();
    return make_map(operation, type, std::move(dense));
  });
}

/// The caller's handles are gone by the time the graph is bounded, so only real ones count as held.
Handle build_binary(Operation operation, Operand left, Operand right) {
  const std::string_view name = kernels::name_of(operation);
  const Handle peer = left.is_number ? right.matrix : left.matrix;
  check_assigned(name, peer);
  const ElementType type = peer.node->type();
  if (operation == Operation::pow && right.is_number && right.bits == bits_of(type, 2)) {
    return build_map(Operation::multiply, {peer, peer});
  }
  std::vector<Handle> operands(2);
  operands[0] = to_matrix(name, std::move(left), peer, type);
  operands[1] = to_matrix(name, std::move(right), peer, type);
  return build_map(operation, std::move(operands));
}

}  // namespace

Index rows(const Handle& matrix) {
  if (!matrix.node) return 0;
  const Layout& layout = matrix.node->layout();
  return (matrix.transposed ? layout.cols : layout.rows).extent();
}

Index cols(const Handle& matrix) {
  if (!matrix.node) return 0;
  const Layout& layout = matrix.node->layout();
  return (matrix.transposed ? layout.rows : layout.cols).extent();
}

Handle transpose(Handle matrix) {
  check_assigned("t", matrix);
  return make_transpose(std::move(matrix));
}

Handle slice(Handle matrix, Range rows, Range cols) {
  const Rect rect = checked_rect("slice", matrix, rows, cols);
  if (is_sparse(matrix)) {
    const AsideIfLocal aside(matrix);
    return sparse::slice(matrix, rect);
  }
  return bounded(make_slice(std::move(matrix), rect));
}

void set(Handle& matrix, Range rows, Range cols, Handle value) {
  check_together("set", matrix, value);
  const Rect rect = checked_rect("set", matrix, rows, cols);
  if (is_sparse(matrix)) {
    const AsideIfLocal aside({matrix, value});
    check_fits("set", value, rect);
    if (!rect.empty()) matrix = sparse::set(matrix, {{rect, value}});
    return;
  }
  value = sparse::as_dense(std::move(value));
  matrix = make_set(matrix, rect, std::move(value));  // The old node must not count as a holder.
  matrix = bounded(matrix);
}

Handle cast(Handle matrix, ElementType type) {
  check_assigned("cast", matrix);
  Handle result = cellwise(Operation::cast, {std::move(matrix)}, [type](std::vector<Handle> dense) {
    return make_cast(std::move(dense[0]), type);
  });
  return bounded(std::move(result));
}

Handle stack(std::vector<Handle> parts, bool vertically) {
  const char* const name = vertically ? "vstack" : "hstack";
  if (parts.empty()) throw ArgumentError{fmt::format("{}: there are no parts", name)};
  for (const Handle& part : parts) check_together(name, parts.front(), part);
  if (std::ranges::any_of(parts, is_sparse)) {
    AsideIfLocal aside(parts[0]);
    for (const Handle& part : parts) aside.consider(part);
    return sparse::stack(parts, vertically);
  }
  return bounded(make_stack(std::move(parts), vertically));
}

Handle diag(Handle matrix) {
  check_assigned("diag", matrix);
  const AsideIfLocal aside(matrix);
  return bounded(is_sparse(matrix) ? sparse::diag(matrix) : make_diag(std::move(matrix)));
}

Handle unary(Operation operation, Handle matrix) {
  check_assigned(kernels::name_of(operation), matrix);
  Handle result = build_map(operation, {std::move(matrix)});
  return bounded(std::move(result));
}

Handle binary(Operation operation, Operand left, Operand right) {
  Handle result = build_binary(operation, std::move(left), std::move(right));
  return bounded(std::move(result));
}

Handle where(Handle condition, ElementType type, Operand if_true, Operand if_false) {
  check_assigned("where", condition);
  Handle yes = to_matrix("where", std::move(if_true), condition, type);
  Handle no = to_matrix("where", std::move(if_false), condition, type);
  Handle result =
      cellwise(Operation::where, {std::move(condition), std::move(yes), std::move(no)},
               [](std::vector<Handle> dense) {
                 return make_where(std::move(dense[0]), std::move(dense[1]), std::move(dense[2]));
               });
  return bounded(std::move(result));
}

Handle reduce(Reduction reduction, Handle matrix, Axis axis, Index ddof) {
  const std::string_view name = kernels::name_of(reduction);
  check_assigned(name, matrix);
  check_axis(name, axis);
  if (ddof < 0) throw ArgumentError{fmt::format("var: ddof is {}; it must not be negative", ddof)};
  if (is_sparse(matrix)) {
    const AsideIfLocal aside(matrix);
    return bounded(sparse::reduce(reduction, matrix, axis, ddof));
  }
  return bounded(make_reduce(reduction, std::move(matrix), axis, ddof));
}

Handle matmul(Handle left, Handle right) {
  check_together("matmul", left, right);
  if (is_sparse(left) || is_sparse(right)) {
    const AsideIfLocal aside({left, right});
    return bounded(sparse::matmul(left, right));
  }
  return bounded(make_product(std::move(left), std::move(right)));
}

void eval(const std::vector<const Handle*>& results) {
  for (const Handle* result : results) check_together("eval", *results.front(), *result);
  const scheduler::CallName call("eval");
  evaluate(results);
}

void throw_number_out_of_range() {
  throw ArgumentError{"an unsigned number above 2^63 - 1 cannot be an operand of an Index matrix"};
}

}  // namespace spillway::detail
