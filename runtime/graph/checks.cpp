#include "runtime/graph/checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>

#include "runtime/core/engine.hpp"
#include "runtime/graph/build.hpp"

namespace spillway::runtime {

void check_assigned(std::string_view operation, const Handle& matrix) {
  if (matrix.node) return matrix.node->engine()->process().check(operation);
  throw ArgumentError{fmt::format(
      "{}: a matrix holds nothing: it was never assigned, or has been moved from", operation)};
}

void check_together(std::string_view operation, const Handle& first, const Handle& other) {
  check_assigned(operation, first);
  check_assigned(operation, other);
  if (first.node->engine() == other.node->engine()) return;
  throw ArgumentError{fmt::format("{}: the matrices belong to different runtimes", operation)};
}

void check_axis(std::string_view operation, Axis axis) {
  if (axis != Axis::whole && axis != per_row && axis != per_col) {
    throw ArgumentError{fmt::format("{}: valid axes are whole, per_row and per_col", operation)};
  }
}

Rect checked_rect(std::string_view operation, const Handle& matrix, Range rows, Range cols) {
  check_assigned(operation, matrix);
  const auto check = [&](const char* axis, Range range, Index extent) {
    const Span span{range.begin, range.end == all.end ? extent : range.end};
    if (span.begin < 0 || span.begin > span.end || span.end > extent) {
      throw ShapeError{fmt::format("{}: {} [{}, {}) are not within a {} matrix", operation, axis,
                                   span.begin, span.end, shape_of(matrix))};
    }
    return span;
  };
  return {check("rows", rows, detail::rows(matrix)), check("columns", cols, detail::cols(matrix))};
}

void check_cell_count(std::string_view operation, const Layout& layout, std::size_t count) {
  if (count == static_cast<std::size_t>(layout.cells())) return;
  throw ShapeError{fmt::format("{}: a {} x {} matrix has {} cells, but the span has {}", operation,
                               layout.rows.extent(), layout.cols.extent(), layout.cells(), count)};
}

void check_csr(std::string_view operation, Index rows, Index cols, std::span<const Index> offsets,
               std::span<const Index> columns, std::size_t value_count) {
  const auto refuse = [&](const std::string& reason) {
    throw ArgumentError{fmt::format("{}: {}", operation, reason)};
  };
  if (std::ssize(offsets) != rows + 1) {
    refuse(fmt::format("{} rows need {} offsets, not {}", rows, rows + 1, offsets.size()));
  }
  if (offsets[0] != 0) refuse(fmt::format("offsets[0] is {}, not 0", offsets[0]));
  if (const auto fall = std::ranges::is_sorted_until(offsets); fall != offsets.end()) {
    refuse(fmt::format("offsets[{}] is {}, which is less than the {} before it",
                       fall - offsets.begin(), fall[0], fall[-1]));
  }
  if (offsets.back() != std::ssize(columns) || columns.size() != value_count) {
    refuse(fmt::format("offsets[{}] is {}, but there are {} columns and {} values", rows,
                       offsets.back(), columns.size(), value_count));
  }
  const auto stray =
      std::ranges::find_if(columns, [&](Index col) { return col < 0 || col >= cols; });
  if (stray != columns.end()) {
    refuse(fmt::format("columns[{}] is {}, which is not within {} columns", stray - columns.begin(),
                       *stray, cols));
  }
}

}  // namespace spillway::runtime
