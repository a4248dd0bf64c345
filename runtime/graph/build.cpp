#include "runtime/graph/build.hpp"

#include <fmt/format.h>

#include <spillway/errors.hpp>
#include <utility>

#include "runtime/core/engine.hpp"
#include "runtime/graph/iteration.hpp"
#include "runtime/graph/recycler.hpp"

namespace spillway::runtime {
namespace {

/// Leaves room to count bytes, and to round extents up, in 64 bits.
constexpr Index most_cells = Index{1} << 59U;

void check_extents(std::string_view operation, Index rows, Index cols) {
  if (rows < 0 || cols < 0) {
    throw ShapeError{fmt::format("{}: {} x {} has a negative extent", operation, rows, cols)};
  }
  if (std::max(rows, cols) > most_cells || (cols > 0 && rows > most_cells / cols)) {
    throw ShapeError{fmt::format("{}: {} x {} is more than 2^59 cells", operation, rows, cols)};
  }
}

}  // namespace

std::string shape_of(const Handle& matrix) {
  return fmt::format("{} x {}", detail::rows(matrix), detail::cols(matrix));
}

Layout new_layout(std::string_view operation, const Engine& engine, ElementType type, Index rows,
                  Index cols) {
  check_extents(operation, rows, cols);
  return choose_layout(rows, cols, size_of(type), engine.settings().block_bytes);
}

Layout fitted(const Engine& engine, ElementType type, const Layout& layout) {
  return fit_layout(layout, size_of(type), engine.settings().block_bytes);
}

Handle make_node(const EnginePtr& engine, ElementType type, const Layout& layout,
                 Expression expression) {
  // A matrix with no cells is complete as it is, so nothing further down ever meets one.
  if (layout.cells() == 0) return make_stored(engine, type, layout, std::make_shared<Blocks>());
  const bool costly = !is_recipe(expression.formula.kind);
  Node::State state{std::allocate_shared<Expression>(Recycler<Expression>(), std::move(expression)),
                    nullptr};
  auto node = std::allocate_shared<Node>(Recycler<Node>(), engine, type, layout, std::move(state));
  if (Iteration* iteration = Iteration::current(); costly && iteration != nullptr) {
    iteration->pending().add(node);
  } else if (costly && !node->local()) {
    engine->pending().add(node);
  }
  return {std::move(node)};
}

Handle make_stored(const EnginePtr& engine, ElementType type, const Layout& layout,
                   BlocksPtr blocks) {
  return {std::make_shared<Node>(engine, type, layout, Node::State{nullptr, std::move(blocks)})};
}

Handle make_transpose(Handle matrix) {
  matrix.transposed = !matrix.transposed && matrix.node->layout().cells() != 1;
  return matrix;
}

}  // namespace spillway::runtime
