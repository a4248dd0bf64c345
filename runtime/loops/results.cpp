#include "runtime/loops/results.hpp"

#include <spillway/errors.hpp>

#include "runtime/core/engine.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::runtime {
namespace {

void put_cuts(device::Packer& to, const Cuts& cuts) {
  to.put(cuts.extent()).put(cuts.step()).put(cuts.phase());
}

Cuts get_cuts(device::Unpacker& from) {
  return {from.get<Index>(), from.get<Index>(), from.get<Index>()};
}

}  // namespace

Handle detached(const Handle& matrix) {
  const CallScope scope("parfor", {&matrix});
  const Node& node = *matrix.node;
  if (node.sparse() == nullptr) {
    return {make_stored(node.engine(), node.type(), node.layout(), blocks_of(matrix)).node,
            matrix.transposed};
  }
  const sparse::Tiles tiles(matrix.node);
  return {sparse::make_sparse(node.engine(), node.type(), tiles.rows, tiles.layout,
                              blocks_of(tiles.pattern), blocks_of(tiles.values))
              .node,
          matrix.transposed};
}

void put_matrix(device::Packer& to, Engine& engine, const Handle& matrix) {
  to.put(matrix.node != nullptr);
  if (!matrix.node) return;
  if (matrix.node->engine().get() != &engine) {
    throw ArgumentError{"parfor_map: a body returned a matrix of another runtime"};
  }
  const auto put_blocks = [&](const Handle& stored) {
    const BlocksPtr blocks = stored.node->state().blocks;
    for (const BlockPtr& block : *blocks) engine.cluster()->blocks().put(to, block);
  };
  to.put(matrix.transposed).put(matrix.node->type()).put(detail::is_sparse(matrix));
  put_cuts(to, matrix.node->layout().rows);
  if (!detail::is_sparse(matrix)) {
    put_cuts(to, matrix.node->layout().cols);
    return put_blocks(matrix);
  }
  const sparse::Tiles tiles(matrix.node);
  put_cuts(to, tiles.layout->panels);
  to.put(tiles.layout->tiles.size());
  for (const SparseTile& tile : tiles.layout->tiles) to.put(tile);
  put_blocks(tiles.pattern);
  put_blocks(tiles.values);
}

Handle get_matrix(device::Unpacker& from, const EnginePtr& engine) {
  if (!from.get<bool>()) return {};
  const auto transposed = from.get<bool>();
  const auto type = from.get<ElementType>();
  const auto is_sparse = from.get<bool>();
  const Layout layout{get_cuts(from), get_cuts(from)};
  const auto get_blocks = [&](std::size_t count) {
    Blocks blocks(count);
    for (BlockPtr& block : blocks) block = engine->cluster()->blocks().get(from);
    return engine->publish(std::move(blocks));
  };
  if (!is_sparse) {
    return {make_stored(engine, type, layout, get_blocks(layout.block_count())).node, transposed};
  }
  const auto tiles = std::make_shared<SparseLayout>(SparseLayout{layout.cols, {}});
  tiles->tiles.resize(from.get<std::size_t>());
  for (SparseTile& tile : tiles->tiles) tile = from.get<SparseTile>();
  BlocksPtr pattern = get_blocks(tiles->tiles.size());
  return {sparse::make_sparse(engine, type, layout.rows.extent(), tiles, std::move(pattern),
                              get_blocks(tiles->tiles.size()))
              .node,
          transposed};
}

}  // namespace spillway::runtime
