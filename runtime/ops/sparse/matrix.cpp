#include "runtime/ops/sparse/matrix.hpp"

#include <utility>

#include "runtime/graph/pending.hpp"
#include "runtime/ops/sparse/transposes.hpp"
#include "runtime/ops/sparse/window.hpp"
#include "scheduler/ranks/table_share.hpp"

namespace spillway::runtime::sparse {
namespace {

template <class LengthOf>
Layout column_of(const SparseLayout& layout, const LengthOf& length_of) {
  std::vector<Index> lengths(layout.tiles.size());
  std::ranges::transform(layout.tiles, lengths.begin(), length_of);
  return {Cuts::of_lengths(std::move(lengths)), Cuts(1)};
}

Handle sparse_node(Index row_count, const LayoutPtr& layout, Handle pattern, Handle values,
                   TranspositionPtr transposition) {
  const EnginePtr engine = values.node->engine();
  const ElementType type = values.node->type();
  const Layout cuts = new_layout("sparse", *engine, type, row_count, layout->panels.extent());
  pattern.node->take_role(Node::Role::pattern);
  if (values.node->take_role(Node::Role::values) && values.node->depth() > 0) {
    if (PendingNodes* pending = PendingNodes::around(*values.node)) pending->add(values.node);
  }
  Node::State state{std::make_shared<Expression>(
      Expression{make_op<Densify>(layout, false, cuts, std::move(transposition)),
                 {std::move(pattern), std::move(values)}})};
  return {std::make_shared<Node>(engine, type, cuts, std::move(state), layout)};
}

}  // namespace

Densify::Densify(LayoutPtr tiles, bool only_marks, const Layout& result,
                 TranspositionPtr of_pattern)
    : layout(std::move(tiles)),
      marks(only_marks),
      transposition(std::move(of_pattern)),
      passes_(std::max(1.0, share_of(result.block_count(), std::ssize(layout->tiles)))) {}

Tile Densify::make(const Operands& operands, const Rect& rect, Step& step) const {
  BlockPtr filled;
  const auto scatter = [&](const problems::Window& window, Blocks inputs) {
    const problems::Scatter problem{window, !filled, marks};
    step.add_into(filled, operands.type(), rect.cells(),
                  step.kernels().call(operands.type(), problem), std::move(inputs));
  };
  layout->for_each_tile(rect, [&](Index tile) {
    scatter(window_of(layout->tiles[tile], {}, rect).value(),
            {operands.input(0).block(tile, step), operands.input(1).block(tile, step)});
  });
  if (!filled) scatter({.box = box_of(rect)}, {});
  return Tile::of(std::move(filled), rect, rect);
}

Tiles::Tiles(const Node& node, const Expression& densify)
    : rows(node.layout().rows.extent()),
      cols(node.layout().cols.extent()),
      layout(dynamic_cast<const Densify&>(*densify.op).layout),
      pattern(densify.inputs[0]),
      values(densify.inputs[1]),
      transposition(dynamic_cast<const Densify&>(*densify.op).transposition) {}

bool Tiles::shares_pattern_with(const Tiles& other) const {
  if (whole() != other.whole()) return false;
  if (pattern.node == other.pattern.node) return true;
  const BlocksPtr own = pattern.node->state().blocks;
  const BlocksPtr others = other.pattern.node->state().blocks;
  return own && others && *layout == *other.layout && own->all() == others->all();
}

Tiles Tiles::with_values(Handle others) const {
  Tiles changed = *this;
  changed.values = std::move(others);
  return changed;
}

Handle Tiles::matrix() const { return sparse_node(rows, layout, pattern, values, transposition); }

Handle Tiles::dense(bool marks) const {
  const Layout cuts = new_layout("sparse", *engine(), type(), rows, cols);
  return make_node(type(), cuts,
                   {make_op<Densify>(layout, marks, cuts, transposition), {pattern, values}});
}

Layout pattern_layout(const SparseLayout& layout) {
  return column_of(layout, [](const SparseTile& tile) { return tile.shape().pattern_words(); });
}

Layout values_layout(const SparseLayout& layout) { return column_of(layout, &SparseTile::count); }

Handle make_sparse(Index row_count, const LayoutPtr& layout, Handle pattern, Handle values) {
  return sparse_node(row_count, layout, std::move(pattern), std::move(values),
                     std::make_shared<Transposition>());
}

Handle make_sparse(const EnginePtr& engine, ElementType type, Index row_count,
                   const LayoutPtr& layout, BlocksPtr pattern, BlocksPtr values) {
  return make_sparse(row_count, layout,
                     make_stored(engine, pattern_type, pattern_layout(*layout), std::move(pattern)),
                     make_stored(engine, type, values_layout(*layout), std::move(values)));
}

BlocksPtr publish_column(Engine& engine, Blocks blocks) {
  BlockTable column(std::move(blocks));
  if (scheduler::Cluster* cluster = engine.together()) {
    const scheduler::IdRange ids = column.ids().front();
    column = scheduler::share_of(std::move(column), ids, {}, *cluster);
  }
  return engine.publish(std::move(column));
}

Handle derived_form(const Node& sparse, Node::Sparse::Derived Node::Sparse::* form,
                    const std::function<Handle(bool alone)>& make) {
  const bool alone = sparse.engine()->cluster() != nullptr && scheduler::Alone::now();
  const std::lock_guard lock(sparse.sparse()->mutex);
  auto& [shared, local] = sparse.sparse()->*form;
  std::optional<Handle>& known = alone && !shared ? local : shared;
  if (!known) known = make(alone);
  return *known;
}

Handle as_dense(Handle matrix) {
  if (!is_sparse(matrix)) return matrix;
  return {Tiles(matrix.node).dense().node, matrix.transposed};
}

Index longest_side(const Engine& engine) { return block_cells(engine, ElementType::int64); }

}  // namespace spillway::runtime::sparse
