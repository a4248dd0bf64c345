// The entry points of scans, sorts and selections.
#include <fmt/format.h>

#include <spillway/spillway.hpp>

#include "runtime/graph/checks.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/array/filter.hpp"
#include "runtime/ops/array/group_summaries.hpp"
#include "runtime/ops/array/reshape.hpp"
#include "runtime/ops/array/scan.hpp"
#include "runtime/ops/array/sort.hpp"
#include "runtime/ops/array/take.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/indices.hpp"
#include "runtime/ops/sparse/operations.hpp"
#include "runtime/ops/working.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

/// `indices` is a checked column.
Handle take_checked(const Handle& matrix, const Handle& indices, bool takes_rows) {
  if (!is_sparse(matrix)) return array::take(matrix, indices, takes_rows);
  Handle taken = sparse::take_rows(takes_rows ? matrix : make_transpose(matrix), indices);
  return takes_rows ? std::move(taken) : make_transpose(std::move(taken));
}

/// `length` is one of the matrix's extents.
Handle column_for(std::string_view operation, const Handle& matrix, Index length,
                  const Handle& vector) {
  Handle column = as_column(operation, vector);
  if (rows(column) == length) return column;
  throw ShapeError{fmt::format("{}: a {} matrix needs a vector of {} cells, not {}", operation,
                               shape_of(matrix), length, rows(column))};
}

/// Checks the arguments of a call by group, and gives what `reduce` makes of the groups' column.
template <class Reduce>
Handle by_group(const char* name, const Handle& matrix, const Handle& groups, Index count,
                ElementType (*result_type)(ElementType), const Reduce& reduce) {
  return call(name, {&matrix, &groups}, Start::at_once, [&] {
    const Node& node = *matrix.node;
    const ElementType type = result_type(node.type());
    const Layout layout = new_layout(name, *node.engine(), type, count, cols(matrix));
    const Handle indices =
        checked_indices(name, "group", column_for(name, matrix, rows(matrix), groups), count);
    if (!is_sparse(matrix) && layout.cells() == 0) {
      return make_constant(node.engine(), type, layout, 0);
    }
    return reduce(indices);
  });
}

Handle sorted(const char* operation, const Handle& matrix, Axis axis, array::Sorted wanted) {
  return call(operation, {&matrix}, Start::at_once, [&] {
    check_axis(operation, axis);
    Handle result = array::sort(as_keys(sparse::as_dense(matrix)), axis, wanted);
    if (wanted == array::Sorted::positions) return result;
    return from_keys(std::move(result), matrix.node->type());
  });
}

}  // namespace

Handle scan(Reduction reduction, const Handle& matrix, Axis axis) {
  const char* name = array::scan_name(reduction);
  return call(name, {&matrix}, Start::at_once, [&] {
    check_axis(name, axis);
    const ElementType type = matrix.node->type();
    if (reduction == Reduction::min || reduction == Reduction::max) {
      return from_keys(array::scan(reduction, as_keys(sparse::as_dense(matrix)), axis), type);
    }
    return from_totals(array::scan(reduction, as_terms(sparse::as_dense(matrix)), axis), type);
  });
}

Handle reshape(const Handle& matrix, Index rows, Index cols) {
  return call("reshape", {&matrix}, Start::at_once, [&] {
    const Node& node = *matrix.node;
    if (new_layout("reshape", *node.engine(), node.type(), rows, cols).cells() !=
        node.layout().cells()) {
      throw ShapeError{fmt::format("reshape: a {} matrix has {} cells, but {} x {} is {}",
                                   shape_of(matrix), node.layout().cells(), rows, cols,
                                   rows * cols)};
    }
    return is_sparse(matrix) ? sparse::reshape(matrix, rows, cols)
                             : array::reshape(matrix, rows, cols);
  });
}

Handle take_rows(const Handle& matrix, const Handle& rows) {
  return call("take_rows", {&matrix, &rows}, Start::at_once, [&] {
    return take_checked(matrix, checked_indices("take_rows", "row", rows, detail::rows(matrix)),
                        true);
  });
}

Handle take_cols(const Handle& matrix, const Handle& cols) {
  return call("take_cols", {&matrix, &cols}, Start::at_once, [&] {
    return take_checked(matrix, checked_indices("take_cols", "column", cols, detail::cols(matrix)),
                        false);
  });
}

Handle filter_rows(const Handle& matrix, const Handle& mask) {
  return call("filter_rows", {&matrix, &mask}, Start::at_once, [&] {
    const Handle flags = column_for("filter_rows", matrix, rows(matrix), mask);
    if (!is_sparse(matrix)) return array::filter_rows(matrix, flags);
    return sparse::take_rows(matrix, array::indices_of_flags(flags));
  });
}

Handle filter_cols(const Handle& matrix, const Handle& mask) {
  return call("filter_cols", {&matrix, &mask}, Start::at_once, [&] {
    const Handle flags = column_for("filter_cols", matrix, cols(matrix), mask);
    return take_checked(matrix, array::indices_of_flags(flags), false);
  });
}

Handle sum_by_group(const Handle& matrix, const Handle& groups, Index count) {
  return by_group("sum_by_group", matrix, groups, count, kernels::total_type,
                  [&](const Handle& indices) {
                    return from_totals(array::group_sums(as_terms(matrix), indices, count),
                                       matrix.node->type());
                  });
}

Handle reduce_groups(Reduction reduction, const Handle& matrix, const Handle& groups, Index count) {
  const char* const name = reduction == Reduction::mean  ? "mean_by_group"
                           : reduction == Reduction::min ? "min_by_group"
                                                         : "max_by_group";
  const auto same = [](ElementType type) { return type; };
  return by_group(name, matrix, groups, count, same, [&](const Handle& indices) {
    if (reduction == Reduction::mean) return array::group_means(matrix, indices, count);
    return from_keys(array::group_extremes(reduction, as_keys(matrix), indices, count),
                     matrix.node->type());
  });
}

Axis default_sort_axis(const char* operation, const Handle& matrix) {
  if (rows(matrix) != 1 || cols(matrix) <= 1) return per_col;
  throw ShapeError{
      fmt::format("{}: each column of a {} matrix is a single cell. Name the axis: per_row to work "
                  "along the row, or per_col if you mean the columns",
                  operation, shape_of(matrix))};
}

Handle sort(const Handle& matrix, Axis axis) {
  return sorted("sort", matrix, axis, array::Sorted::cells);
}

Handle argsort(const Handle& matrix, Axis axis) {
  return sorted("argsort", matrix, axis, array::Sorted::positions);
}

}  // namespace spillway::detail
