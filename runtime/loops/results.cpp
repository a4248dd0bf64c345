#include "runtime/loops/results.hpp"

#include <spillway/errors.hpp>

#include "runtime/core/engine.hpp"
#include "runtime/graph/sparse_layout.hpp"
#include "runtime/lowering/evaluate.hpp"

namespace spillway::runtime {

Handle detached(const Handle& matrix) {
  const Node& node = *matrix.node;
  return {std::make_shared<Node>(node.engine(), node.type(), node.layout(),
                                 Node::State{nullptr, blocks_of(matrix)},
                                 node.sparse() != nullptr ? node.sparse()->layout : nullptr),
          matrix.transposed};
}

void put_matrix(device::Packer& to, Engine& engine, const Handle& matrix) {
  to.put(matrix.node != nullptr);
  if (!matrix.node) return;
  if (matrix.node->engine().get() != &engine) {
    throw ArgumentError{"parfor_map: a body returned a matrix of another runtime"};
  }
  to.put(matrix.transposed).put(matrix.node->type()).put(matrix.node->layout());
  const Node::Sparse* sparse = matrix.node->sparse();
  to.put(sparse != nullptr);
  if (sparse != nullptr) {
    to.put(sparse->layout->panels).put(sparse->layout->tiles.size());
    for (const SparseTile& tile : sparse->layout->tiles) to.put(tile);
  }
  const BlocksPtr blocks = matrix.node->state().blocks;
  for (const auto& block : *blocks) engine.cluster()->blocks().put(to, block);
}

Handle get_matrix(device::Unpacker& from, const EnginePtr& engine) {
  if (!from.get<bool>()) return {};
  const auto transposed = from.get<bool>();
  const auto type = from.get<ElementType>();
  const auto layout = from.get<Layout>();
  std::shared_ptr<SparseLayout> sparse;
  if (from.get<bool>()) {
    sparse = std::make_shared<SparseLayout>();
    sparse->panels = from.get<Cuts>();
    sparse->tiles.resize(from.get<std::size_t>());
    for (SparseTile& tile : sparse->tiles) tile = from.get<SparseTile>();
  }
  Blocks blocks(sparse ? 2 * std::ssize(sparse->tiles) : layout.block_count());
  for (auto& block : blocks) block = engine->cluster()->blocks().get(from);
  const Node::State state{nullptr, engine->publish(std::move(blocks))};
  return {std::make_shared<Node>(engine, type, layout, state, std::move(sparse)), transposed};
}

}  // namespace spillway::runtime
