#include "runtime/api/checks.hpp"

#include <fmt/core.h>

#include <spillway/errors.hpp>

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

void check_assigned(std::string_view operation, const Handle& matrix) {
  if (matrix.node) return;
  throw ArgumentError{fmt::format(
      "{}: a matrix holds nothing: it was never assigned, or has been moved from", operation)};
}

void check_together(std::string_view operation, const Handle& first, const Handle& other) {
  check_assigned(operation, first);
  check_assigned(operation, other);
  if (first.node->engine() == other.node->engine()) return;
  throw ArgumentError{fmt::format("{}: the matrices belong to different runtimes", operation)};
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

}  // namespace spillway::runtime
