#include <spillway/residency.hpp>

#include "runtime/core/engine.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

/// Evaluates a matrix. A sparse one has two blocks for each tile: its pattern and its values.
Blocks all_blocks_of(const Handle& matrix) {
  const BlocksPtr numbers = blocks_of(matrix);
  if (!is_sparse(matrix)) return numbers->all();
  const BlocksPtr pattern = blocks_of(sparse::Tiles(matrix.node).pattern);
  Blocks all;
  for (std::size_t i = 0; i < pattern->size(); ++i)
    all.insert(all.end(), {(*pattern)[i], (*numbers)[i]});
  return all;
}

/// Evaluates a matrix, and has each rank `act` on the blocks that it owns.
void on_own_blocks(const char* operation, const Handle& matrix,
                   const std::function<void(Blocks)>& act) {
  const CallScope scope(operation, {&matrix});
  Engine& engine = *matrix.node->engine();
  const Blocks blocks = all_blocks_of(matrix);
  engine.on_every_rank("moving a matrix between tiers", [&] { act(engine.own_blocks(blocks)); });
}

class Pins {
 public:
  Pins(std::shared_ptr<Engine> engine, Blocks blocks)
      : engine_(std::move(engine)), blocks_(std::move(blocks)) {
    devices_.reserve(blocks_.size());
  }
  Pins(const Pins&) = delete;
  Pins& operator=(const Pins&) = delete;
  ~Pins() {
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      engine_->scheduler().unpin(*blocks_[i], devices_[i]);
    }
  }

  void pin_all() {
    // Held blocks would take the room that the tasks for the later ones need.
    for (const auto& block : blocks_) std::ignore = engine_->scheduler().outcome(*block);
    for (const auto& block : blocks_) devices_.push_back(engine_->scheduler().pin(*block));
  }

 private:
  std::shared_ptr<Engine> engine_;
  Blocks blocks_;
  std::vector<scheduler::TierId> devices_;
};

}  // namespace

void prefetch(const Handle& matrix) {
  const CallScope scope("prefetch", {&matrix});
  Engine& engine = *matrix.node->engine();
  engine.scheduler().prefetch(engine.own_blocks(all_blocks_of(matrix)));
}

std::shared_ptr<void> pin(const Handle& matrix) {
  std::shared_ptr<Pins> pins;
  on_own_blocks("keep_resident", matrix, [&](Blocks blocks) {
    pins = device::make_process_owned<Pins>(matrix.node->engine(), std::move(blocks));
    pins->pin_all();
  });
  return pins;
}

void offload(const Handle& matrix) {
  on_own_blocks("offload", matrix,
                [&](const Blocks& blocks) { matrix.node->engine()->scheduler().offload(blocks); });
}

std::vector<BlockLocation> locate(const Handle& matrix) {
  const CallScope scope("locate", {&matrix});
  const Blocks blocks = all_blocks_of(matrix);
  Engine& engine = *matrix.node->engine();
  std::vector<BlockLocation> locations;
  const auto add = [&](const Rect& rect, scheduler::Block& block) {
    const int owner = engine.owner_of(block);
    scheduler::Whereabouts places;
    if (owner == engine.rank()) places = engine.scheduler().locate(block);
    locations.push_back({{rect.rows.begin, rect.rows.end},
                         {rect.cols.begin, rect.cols.end},
                         Bytes(block.size_bytes),
                         std::move(places.devices),
                         places.on_host,
                         places.on_disk,
                         places.on_lender,
                         owner});
  };
  const auto turned = [&](const Rect& rect) {
    return matrix.transposed ? rect.transposed() : rect;
  };
  const Node::Sparse* sparse = matrix.node->sparse();
  const Layout seen = layout_of(matrix);
  for (Index index = 0; index < std::ssize(blocks); ++index) {
    if (sparse != nullptr) {
      add(turned(sparse->layout->tiles[index / 2].rect), *blocks[index]);
    } else {
      add(seen.block(index), *blocks[matrix.node->layout().find(turned(seen.block(index)))]);
    }
  }
  return locations;
}

}  // namespace spillway::detail
