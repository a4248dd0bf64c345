// The entry points of scans, sorts and selections.
#include <fmt/format.h>

#include <cmath>
#include <spillway/spillway.hpp>

#include "kernels/types/dispatch.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/array/filter.hpp"
#include "runtime/ops/array/groups.hpp"
#include "runtime/ops/array/reshape.hpp"
#include "runtime/ops/array/scan.hpp"
#include "runtime/ops/array/selection.hpp"
#include "runtime/ops/array/sort.hpp"
#include "runtime/ops/array/take.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/indices.hpp"
#include "runtime/ops/sparse/operations.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

/// `indices` is a checked column.
Handle take_checked(const Handle& matrix, const Handle& indices, bool takes_rows) {
  if (!is_sparse(matrix)) return array::take(matrix, indices, takes_rows);
  Handle taken = sparse::take_rows(takes_rows ? matrix : make_transpose(matrix), indices);
  return takes_rows ? std::move(taken) : make_transpose(std::move(taken));
}

Handle column_for_rows(std::string_view operation, const Handle& matrix, const Handle& vector) {
  Handle column = as_column(operation, vector);
  if (rows(column) == rows(matrix)) return column;
  throw ShapeError{fmt::format("{}: a {} matrix needs a vector of {} cells, not {}", operation,
                               shape_of(matrix), rows(matrix), rows(column))};
}

Handle sorted(const char* operation, const Handle& matrix, Axis axis, array::Sorted wanted) {
  return call(operation, {&matrix}, Start::at_once, [&] {
    check_axis(operation, axis);
    return array::sort(sparse::as_dense(matrix), axis, wanted);
  });
}

/// Where a share falls in a sorted line: `part` of the way from one rank to the next.
struct SharePlace {
  Index below;
  double part;

  SharePlace(double share, Index last) {
    const double place = share * static_cast<double>(last);
    below = std::min(static_cast<Index>(place), last);
    part = place - static_cast<double>(below);
  }
};

template <Real T>
Handle interpolate(const array::Ranked& ranked, double share, Index last) {
  const auto cells = Access::wrap<T>(ranked.cells);
  const auto column = [&](Index rank) {
    const Index i = ranked.column_of(rank);
    return cells.slice(all, {i, i + 1});
  };
  const auto [below, part] = SharePlace(share, last);
  Matrix<T> value = column(below);
  if (part > 0) {
    const Matrix<T> above = column(below + 1);
    const Matrix<T> gap = above - value;
    value = where(abs(gap) < INFINITY, part < 0.5 ? value + gap * part : above - gap * (1 - part),
                  value * (1 - part) + above * part);
  }
  value = where(is_nan(column(last)), column(last), value);
  return Access::take(value);
}

Handle quantiles(const Handle& matrix, const std::vector<double>& shares, Axis axis) {
  check_axis("quantile", axis);
  if (shares.empty()) throw ArgumentError{"quantile: there are no shares"};
  for (const double share : shares) {
    if (share >= 0 && share <= 1) continue;
    throw ArgumentError{fmt::format("quantile: a share is {}; valid values are 0 to 1", share)};
  }
  Handle dense = sparse::as_dense(matrix);
  const Index last = (axis == per_row ? 1 : rows(dense)) * (axis == per_col ? 1 : cols(dense)) - 1;
  if (last < 0) {
    throw ShapeError{
        fmt::format("quantile: a {} matrix has no cells along that axis", shape_of(matrix))};
  }
  std::vector<Index> ranks{last};  // A line's NaN would be there.
  for (const double share : shares) {
    const auto [below, part] = SharePlace(share, last);
    ranks.push_back(below);
    if (part > 0) ranks.push_back(below + 1);
  }
  const array::Ranked ranked = array::find_ranks(std::move(dense), axis, std::move(ranks));
  std::vector<Handle> parts;
  for (const double share : shares) {
    Handle part = kernels::with_real_type(
        matrix.node->type(), [&]<class T>(T) { return interpolate<T>(ranked, share, last); });
    parts.push_back(axis == per_row ? std::move(part) : make_transpose(std::move(part)));
  }
  Handle result = make_stack(std::move(parts), axis != per_row);
  // A single share is cheap, and would stay pending and keep the sorted cells alive.
  return shares.size() == 1 ? copy_of(std::move(result)) : result;
}

}  // namespace

Handle scan(Reduction reduction, const Handle& matrix, Axis axis) {
  const char* name = array::scan_name(reduction);
  return call(name, {&matrix}, Start::at_once, [&] {
    check_axis(name, axis);
    return array::scan(reduction, sparse::as_dense(matrix), axis);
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
    const Handle flags = column_for_rows("filter_rows", matrix, mask);
    if (!is_sparse(matrix)) return array::filter_rows(matrix, flags);
    return sparse::take_rows(matrix, array::indices_of_flags(flags));
  });
}

Handle sum_by_group(const Handle& matrix, const Handle& groups, Index count) {
  constexpr const char* name = "sum_by_group";
  return call(name, {&matrix, &groups}, Start::at_once, [&] {
    const Node& node = *matrix.node;
    const Layout layout = new_layout(name, *node.engine(), node.type(), count, cols(matrix));
    const Handle indices =
        checked_indices(name, "group", column_for_rows(name, matrix, groups), count);
    if (!is_sparse(matrix) && node.layout().cells() == 0) {
      return make_constant(node.engine(), node.type(), layout, 0);
    }
    return (is_sparse(matrix) ? sparse::sum_by_group : array::sum_by_group)(matrix, indices, count);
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

Handle quantile(const Handle& matrix, const std::vector<double>& shares, Axis axis) {
  return call("quantile", {&matrix}, Start::at_once,
              [&] { return quantiles(matrix, shares, axis); });
}

}  // namespace spillway::detail
