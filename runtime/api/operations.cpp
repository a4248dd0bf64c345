// The entry points of the operations that only build a graph.
#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>
#include <utility>

#include "kernels/types/functions.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/diagonal.hpp"
#include "runtime/ops/product.hpp"
#include "runtime/ops/reduce.hpp"
#include "runtime/ops/slice.hpp"
#include "runtime/ops/sparse/operations.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

/// An operand as a matrix of the same runtime as `peer`.
Handle to_matrix(Operand& operand, const Handle& peer, ElementType type) {
  return operand.is_number ? make_number(peer.node->engine(), type, operand.bits)
                           : std::move(operand.matrix);
}

/// An operand's matrix, or for a number, another operand's.
const Handle* matrix_or(const Operand& operand, const Handle& other) {
  return operand.is_number ? &other : &operand.matrix;
}

template <class... Handles>
std::vector<Handle> list_of(Handles&&... handles) {
  std::vector<Handle> list;
  list.reserve(sizeof...(handles));
  (list.push_back(std::forward<Handles>(handles)), ...);
  return list;
}

/// `build` makes the result from dense operands. It can be sparse only if `type` is a working one.
template <class Build>
Handle cellwise(Operation operation, ElementType type, std::vector<Handle> operands,
                const Build& build) {
  if (std::ranges::none_of(operands, is_sparse)) return build(std::move(operands));
  if (kernels::is_working_type(type)) return sparse::cellwise(operation, operands, build);
  for (Handle& operand : operands) operand = sparse::as_dense(std::move(operand));
  return build(std::move(operands));
}

Handle build_map(Operation operation, std::vector<Handle> operands) {
  const ElementType type = operands[0].node->type();
  return cellwise(operation, type, std::move(operands), [=](std::vector<Handle> dense) {
    return make_map(operation, type, std::move(dense));
  });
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
  return call("slice", {&matrix}, [&] {
    const Rect rect = checked_rect("slice", matrix, rows, cols);
    return is_sparse(matrix) ? sparse::slice(matrix, rect) : make_slice(std::move(matrix), rect);
  });
}

void set(Handle& matrix, Range rows, Range cols, Handle value) {
  // It is assigned within the call, so that the old node does not count as held.
  std::ignore = call("set", {&matrix, &value}, [&] {
    const Rect rect = checked_rect("set", matrix, rows, cols);
    check_fits("set", value, rect);
    if (rect.empty()) return matrix;
    if (is_sparse(matrix)) return matrix = sparse::set(matrix, {{rect, std::move(value)}});
    Handle dense = sparse::as_dense(std::move(value));
    if (dense.node->layout().cells() == matrix.node->layout().cells()) return matrix = dense;
    return matrix = make_set(matrix, {{rect, std::move(dense)}});
  });
}

Handle cast(Handle matrix, ElementType type) {
  return call("cast", {&matrix}, [&] {
    return cellwise(
        Operation::cast, type, list_of(std::move(matrix)),
        [type](std::vector<Handle> dense) { return make_cast(std::move(dense[0]), type); });
  });
}

Handle stack(std::vector<Handle> parts, bool vertically) {
  const char* const name = vertically ? "vstack" : "hstack";
  if (parts.empty()) throw ArgumentError{fmt::format("{}: there are no parts", name)};
  return call(name, addresses_of(parts), [&] {
    return std::ranges::any_of(parts, is_sparse) ? sparse::stack(parts, vertically)
                                                 : make_stack(std::move(parts), vertically);
  });
}

Handle diag(Handle matrix) {
  return call("diag", {&matrix}, [&] {
    return is_sparse(matrix) ? sparse::diag(matrix) : make_diag(std::move(matrix));
  });
}

Handle unary(Operation operation, Handle matrix) {
  return call(kernels::name_of(operation).data(), {&matrix},
              [&] { return build_map(operation, list_of(std::move(matrix))); });
}

Handle binary(Operation operation, Operand left, Operand right) {
  const Handle* first = matrix_or(left, right.matrix);
  return call(kernels::name_of(operation).data(), {first, matrix_or(right, left.matrix)}, [&] {
    const Handle peer = *first;
    const ElementType type = peer.node->type();
    auto operands = list_of(to_matrix(left, peer, type), to_matrix(right, peer, type));
    if (operation != Operation::pow || !right.is_number || !kernels::is_real_type(type)) {
      return build_map(operation, std::move(operands));
    }
    return cellwise(operation, type, std::move(operands), [&](std::vector<Handle> dense) {
      return make_power(std::move(dense[0]), right.bits);
    });
  });
}

Handle where(Handle condition, ElementType type, Operand if_true, Operand if_false) {
  return call(
      "where", {&condition, matrix_or(if_true, condition), matrix_or(if_false, condition)}, [&] {
        Handle yes = to_matrix(if_true, condition, type);
        Handle no = to_matrix(if_false, condition, type);
        if (!kernels::is_working_type(condition.node->type())) {
          condition = make_cast(make_flags(std::move(condition)), type);
        }
        return cellwise(
            Operation::where, type, list_of(std::move(condition), std::move(yes), std::move(no)),
            [](std::vector<Handle> dense) {
              return make_where(std::move(dense[0]), std::move(dense[1]), std::move(dense[2]));
            });
      });
}

Handle reduce(Reduction reduction, Handle matrix, Axis axis, Index ddof) {
  const std::string_view name = kernels::name_of(reduction);
  return call(name.data(), {&matrix}, [&] {
    check_axis(name, axis);
    if (ddof < 0)
      throw ArgumentError{fmt::format("var: ddof is {}; it must not be negative", ddof)};
    return is_sparse(matrix) ? sparse::reduce(reduction, matrix, axis, ddof)
                             : make_reduce(reduction, std::move(matrix), axis, ddof);
  });
}

Handle matmul(Handle left, Handle right) {
  return call("matmul", {&left, &right}, [&] {
    return is_sparse(left) || is_sparse(right) ? sparse::matmul(left, right)
                                               : make_product(std::move(left), std::move(right));
  });
}

void eval(const std::vector<const Handle*>& results) {
  const CallScope scope("eval", results);
  std::vector<Handle> all;
  all.reserve(results.size());
  for (const Handle* result : results) all.push_back(*result);
  evaluate(all);
}

void throw_number_out_of_range(const std::string& number, ElementType type) {
  throw ArgumentError{fmt::format("{} is out of range for cells of {}; cast them first", number,
                                  kernels::name_of(type))};
}

}  // namespace spillway::detail
