#include "runtime/ops/sparse/matrix.hpp"

#include <utility>

namespace spillway::runtime::sparse {
namespace {

Handle densified(Handle matrix, bool marks) {
  const Node& node = *matrix.node;
  Handle dense = make_node(node.engine(), node.type(), node.layout(),
                           {{.kind = Kind::densify, .bits = marks ? 1U : 0U}, {{matrix.node}}});
  dense.transposed = matrix.transposed;
  return dense;
}

}  // namespace

Tiles::Tiles(std::shared_ptr<Node> sparse_node)
    : node(std::move(sparse_node)), layout(node->sparse()->layout), blocks(node->state().blocks) {}

Index Tiles::entries() const {
  Index total = 0;
  for (const SparseTile& tile : layout->tiles) total += tile.count;
  return total;
}

bool Tiles::shares_pattern_with(const Tiles& other) const {
  if (node->layout().whole() != other.node->layout().whole() || *layout != *other.layout) {
    return false;
  }
  for (Index tile = 0; tile < count(); ++tile) {
    if (pattern(tile) != other.pattern(tile)) return false;
  }
  return true;
}

Handle Tiles::with_values(ElementType type, const Blocks& new_values) const {
  Blocks all = *blocks;
  for (Index tile = 0; tile < count(); ++tile) all[2 * tile + 1] = new_values[tile];
  return make_sparse(node->engine(), type, rows(), cols(), layout,
                     node->engine()->publish(std::move(all)));
}

Handle make_sparse(const EnginePtr& engine, ElementType type, Index rows, Index cols,
                   std::shared_ptr<const SparseLayout> layout, BlocksPtr blocks) {
  return {std::make_shared<Node>(engine, type, new_layout("sparse", *engine, type, rows, cols),
                                 Node::State{nullptr, std::move(blocks)}, std::move(layout))};
}

Handle as_dense(Handle matrix) {
  return is_sparse(matrix) ? densified(std::move(matrix), false) : std::move(matrix);
}

Handle marks_of(Handle matrix) { return densified(std::move(matrix), true); }

Index longest_side(const Engine& engine) { return block_cells(engine, ElementType::int64); }

}  // namespace spillway::runtime::sparse
