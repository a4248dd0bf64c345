// The entry points of `unique`, `searchsorted` and `histogram`.
#include <fmt/format.h>

#include <cmath>
#include <spillway/spillway.hpp>

#include "runtime/ops/array/search.hpp"
#include "runtime/ops/array/tallies.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/indices.hpp"
#include "runtime/ops/slice.hpp"
#include "runtime/ops/working.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

/// The first position in a column whose cell may not follow the one before it. It waits.
template <class Falls>
std::optional<Index> find_fall(const Handle& column, const Falls& falls) {
  const Index last = rows(column) - 1;
  if (last < 1) return std::nullopt;
  const auto flags = Access::wrap<Index>(make_cast(
      falls(make_slice(column, {{0, last}, {0, 1}}), make_slice(column, {{1, last + 1}, {0, 1}})),
      ElementType::int64));
  if (max(flags).item() == 0) return std::nullopt;
  return argmax(flags).item() + 1;
}

std::array<double, 2> range_of_cells(const Handle& matrix) {
  if (matrix.node->layout().cells() == 0) return {0, 1};
  const auto extreme = [&](Reduction reduction) {
    return Access::wrap<double>(cast(reduce(reduction, matrix, Axis::whole), ElementType::float64));
  };
  const Matrix<double> low = extreme(Reduction::min);
  const Matrix<double> high = extreme(Reduction::max);
  spillway::eval(low, high);
  return {low.item(), high.item()};
}

Matrix<double> even_edges(const EnginePtr& engine, Index bins, double low, double high) {
  if (low == high) {
    low -= 0.5;
    high += 0.5;
  }
  const double scale = std::isfinite(high - low) ? 1 : 2;
  const double width = (high / scale - low / scale) / static_cast<double>(bins);
  const auto steps = Access::wrap<Index>(make_iota(engine, bins + 1));
  return where(steps == bins, high,
               minimum((steps.cast<double>() * width + low / scale) * scale, high));
}

}  // namespace

std::array<Handle, 3> unique(const Handle& matrix) {
  const auto found = call("unique", {&matrix}, Start::at_once,
                          [&] { return array::count_distinct(as_keys(matrix)); });
  Handle inverse = call("unique", {&matrix}, [&] {
    Handle positions = array::search(found[0], as_keys(matrix), false);
    positions.node->note_indices_below(rows(found[0]));
    return positions;
  });
  Handle values =
      call("unique", {&matrix}, [&] { return from_keys(found[0], matrix.node->type()); });
  return {std::move(values), found[1], std::move(inverse)};
}

Handle searchsorted(const Handle& sorted, const Handle& cells, bool counts_ties) {
  return call("searchsorted", {&sorted, &cells}, [&] {
    const Handle column = as_keys(as_column("searchsorted", sorted));
    const auto falls = [](const Handle& earlier, const Handle& later) {
      return array::sorts_before(later, earlier);
    };
    if (const std::optional<Index> position = find_fall(column, falls)) {
      throw ArgumentError{fmt::format(
          "searchsorted: the vector is not sorted: it falls at position {}", *position)};
    }
    return array::search(column, as_keys(cells), counts_ties);
  });
}

std::array<Handle, 2> histogram(const Handle& matrix, const Handle& edges) {
  return call("histogram", {&matrix, &edges}, [&]() -> std::array<Handle, 2> {
    const Handle column = as_column("histogram", edges);
    if (rows(column) < 2) {
      throw ShapeError{fmt::format("histogram: it needs at least 2 edges, not {}", rows(column))};
    }
    const auto falls = [](const Handle& earlier, const Handle& later) {
      return runtime::apply(Operation::equal, runtime::apply(Operation::less_equal, earlier, later),
                            runtime::number_like(later, 0));
    };
    if (const std::optional<Index> position = find_fall(column, falls)) {
      throw ArgumentError{fmt::format("histogram: edges {} and {} fall, or one of them is NaN",
                                      *position - 1, *position)};
    }
    return {array::count_bins(as_keys(matrix), as_keys(column)), column};
  });
}

std::array<Handle, 2> histogram(const Handle& matrix, Index bins,
                                std::optional<std::array<double, 2>> range) {
  return call("histogram", {&matrix}, [&]() -> std::array<Handle, 2> {
    const Node& node = *matrix.node;
    if (bins < 1) {
      throw ArgumentError{fmt::format("histogram: bins is {}; it must be at least 1", bins)};
    }
    std::ignore = new_layout("histogram", *node.engine(), node.type(), bins, 1);
    const auto [low, high] = range ? *range : range_of_cells(matrix);
    if (!std::isfinite(low) || !std::isfinite(high) || low > high) {
      throw ArgumentError{
          fmt::format("histogram: the {} from {} to {}; give a finite range, from low to high",
                      range ? "range is" : "cells reach", low, high)};
    }
    const Handle edges =
        make_cast(Access::peek(even_edges(node.engine(), bins, low, high)), node.type());
    return {array::count_bins(matrix, edges), edges};
  });
}

}  // namespace spillway::detail
