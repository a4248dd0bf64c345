#include "runtime/graph/build.hpp"

#include <fmt/format.h>

#include <bit>
#include <spillway/errors.hpp>
#include <utility>

#include "runtime/core/engine.hpp"
#include "runtime/graph/iteration.hpp"
#include "runtime/graph/recycler.hpp"

namespace spillway::runtime {
namespace {

/// Narrower cells are cut as those of `float` are, so their casts and masks need no other cuts.
std::size_t bytes_for_cuts(ElementType type) { return std::max(size_of(type), sizeof(float)); }

void check_extents(std::string_view operation, Index rows, Index cols) {
  if (rows < 0 || cols < 0) {
    throw ShapeError{fmt::format("{}: {} x {} has a negative extent", operation, rows, cols)};
  }
  if (std::max(rows, cols) > most_matrix_cells || (cols > 0 && rows > most_matrix_cells / cols)) {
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
  return choose_layout(rows, cols, bytes_for_cuts(type), engine.settings().block_bytes);
}

Layout fitted(const Engine& engine, ElementType type, const Layout& layout) {
  return fit_layout(layout, bytes_for_cuts(type), engine.settings().block_bytes);
}

Index block_cells(const Engine& engine, ElementType type) {
  return static_cast<Index>(std::bit_floor(engine.settings().block_bytes / bytes_for_cuts(type)));
}

Handle make_node(const EnginePtr& engine, ElementType type, const Layout& layout,
                 Expression expression) {
  if (layout.cells() == 0)
    return make_stored(engine, type, layout, std::make_shared<const BlockTable>());
  const bool is_costly = !is_cheap(expression.op->form());
  Node::State state{
      std::allocate_shared<Expression>(Recycler<Expression>(), std::move(expression))};
  auto node = std::allocate_shared<Node>(Recycler<Node>(), Iteration::share(engine), type, layout,
                                         std::move(state));
  if (PendingNodes* pending = is_costly ? PendingNodes::around(*node) : nullptr) pending->add(node);
  return {std::move(node)};
}

Handle make_node(ElementType type, const Layout& layout, Expression expression) {
  const Node& first = *expression.inputs.front().node;
  return make_node(first.engine(), type, layout, std::move(expression));
}

Handle make_stored(const EnginePtr& engine, ElementType type, const Layout& layout,
                   BlocksPtr blocks) {
  auto node =
      std::make_shared<Node>(engine, type, layout, Node::State{.blocks = std::move(blocks)});
  if (PendingNodes* pending = PendingNodes::around(*node)) pending->note_settled(*node);
  return {std::move(node)};
}

Handle numbers_of(const Handle& matrix) {
  return matrix.node->sparse() != nullptr ? matrix.node->state().expression->inputs[1] : matrix;
}

Handle make_transpose(Handle matrix) {
  matrix.transposed = !matrix.transposed && matrix.node->layout().cells() != 1;
  return matrix;
}

}  // namespace spillway::runtime
