#include <fmt/format.h>

#include <limits>
#include <spillway/errors.hpp>
#include <utility>

#include "runtime/graph/build.hpp"

namespace spillway::runtime {
namespace {

using detail::cols;
using detail::rows;

/// Successive `set`s share one copy of the blocks that they touch, up to this many at a time.
constexpr std::size_t most_merged_places = 64;

}  // namespace

Handle make_slice(Handle matrix, const Rect& rect) {
  if (matrix.transposed) {
    return make_transpose(make_slice({std::move(matrix.node)}, rect.transposed()));
  }
  const Node& node = *matrix.node;
  if (rect == node.layout().whole()) return matrix;
  const EnginePtr engine = node.engine();
  const ElementType type = node.type();
  const Layout layout{node.layout().rows.slice(rect.rows), node.layout().cols.slice(rect.cols)};
  return make_node(
      engine, type, layout,
      {{.kind = Kind::slice, .row = rect.rows.begin, .col = rect.cols.begin}, {std::move(matrix)}});
}

void check_fits(std::string_view operation, const Handle& value, const Rect& rect) {
  if ((rows(value) != rect.rows.size() && rows(value) != 1) ||
      (cols(value) != rect.cols.size() && cols(value) != 1)) {
    throw ShapeError{fmt::format("{}: a {} value does not fit a {} x {} rectangle", operation,
                                 shape_of(value), rect.rows.size(), rect.cols.size())};
  }
}

Handle make_set(const Handle& matrix, const Rect& rect, Handle value) {
  check_fits("set", value, rect);
  if (rect.empty()) return matrix;
  const Node& node = *matrix.node;
  if (value.node->layout().cells() == node.layout().cells()) return value;

  const auto earlier =
      node.frozen() || Node::holders(matrix.node) > 1 ? nullptr : node.state().expression;
  const bool merges = earlier && earlier->formula.kind == Kind::assemble &&
                      earlier->inputs.size() < most_merged_places;
  Expression expression =
      merges ? *earlier
             : Expression{{.kind = Kind::assemble}, {{matrix.node}}, {{node.layout().whole()}}};
  expression.inputs.push_back(matrix.transposed ? make_transpose(std::move(value))
                                                : std::move(value));
  expression.places.push_back({matrix.transposed ? rect.transposed() : rect, true});
  Handle result =
      make_node(node.engine(), node.type(), fitted(*node.engine(), node.type(), node.layout()),
                std::move(expression));
  result.transposed = matrix.transposed;
  return result;
}

Handle make_stack(std::vector<Handle> parts, bool vertically) {
  const char* const name = vertically ? "vstack" : "hstack";
  const auto along = vertically ? rows : cols;
  const auto across = vertically ? cols : rows;
  const Handle first = parts.front();
  Expression expression{{.kind = Kind::assemble}};
  Index length = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (across(parts[i]) != across(first)) {
      throw ShapeError{fmt::format("{}: part {} is {}, but part 0 is {}", name, i,
                                   shape_of(parts[i]), shape_of(first))};
    }
    if (along(parts[i]) > std::numeric_limits<Index>::max() - length) {
      throw ShapeError{fmt::format("{}: the total extent overflows at part {}", name, i)};
    }
    const Rect rect{{length, length + along(parts[i])}, {0, across(first)}};
    length = rect.rows.end;
    if (rect.empty()) continue;
    expression.inputs.push_back(std::move(parts[i]));
    expression.places.push_back({vertically ? rect : rect.transposed()});
  }
  if (expression.inputs.size() == 1) return expression.inputs.front();
  const Node& node = *first.node;
  const Layout layout =
      new_layout(name, *node.engine(), node.type(), vertically ? length : across(first),
                 vertically ? across(first) : length);
  return make_node(node.engine(), node.type(), layout, std::move(expression));
}

Handle make_diag(Handle matrix) {
  const EnginePtr engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  if (rows(matrix) == 1 || cols(matrix) == 1) {
    // Not a product with the mask: an infinite cell would turn its row's zeros into NaN.
    Handle mask = make_diagonal_mask(engine, rows(matrix) * cols(matrix));
    return make_where(std::move(mask), std::move(matrix), make_number(engine, type, 0));
  }
  const Layout layout = new_layout("diag", *engine, type, std::min(rows(matrix), cols(matrix)), 1);
  return make_node(engine, type, layout, {{.kind = Kind::diagonal}, {{std::move(matrix.node)}}});
}

}  // namespace spillway::runtime
