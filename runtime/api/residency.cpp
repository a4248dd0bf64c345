#include <spillway/residency.hpp>

#include "runtime/api/checks.hpp"
#include "runtime/engine.hpp"
#include "runtime/evaluate.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

BlocksPtr checked_blocks(std::string_view operation, const Handle& matrix) {
  check_assigned(operation, matrix);
  return blocks_of(matrix);
}

class Pins {
 public:
  Pins(std::shared_ptr<Engine> engine, BlocksPtr blocks)
      : engine_(std::move(engine)), blocks_(std::move(blocks)) {
    devices_.reserve(blocks_->size());
  }
  Pins(const Pins&) = delete;
  Pins& operator=(const Pins&) = delete;
  ~Pins() {
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      engine_->scheduler().unpin(*(*blocks_)[i], devices_[i]);
    }
  }

  void pin_all() {
    // Held blocks would take the room that the tasks for the later ones need.
    for (const auto& block : *blocks_) std::ignore = engine_->scheduler().outcome(*block);
    for (const auto& block : *blocks_) devices_.push_back(engine_->scheduler().pin(*block));
  }

 private:
  std::shared_ptr<Engine> engine_;
  BlocksPtr blocks_;
  std::vector<scheduler::TierId> devices_;
};

}  // namespace

void prefetch(const Handle& matrix) {
  const BlocksPtr blocks = checked_blocks("prefetch", matrix);
  matrix.node->engine()->scheduler().prefetch(*blocks);
}

std::shared_ptr<void> pin(const Handle& matrix) {
  BlocksPtr blocks = checked_blocks("keep_resident", matrix);
  auto pins = std::make_shared<Pins>(matrix.node->engine(), std::move(blocks));
  pins->pin_all();
  return pins;
}

void offload(const Handle& matrix) {
  const BlocksPtr blocks = checked_blocks("offload", matrix);
  matrix.node->engine()->scheduler().offload(*blocks);
}

std::vector<BlockLocation> locate(const Handle& matrix) {
  const BlocksPtr blocks = checked_blocks("locate", matrix);
  const Layout seen = layout_of(matrix);
  std::vector<BlockLocation> locations;
  for (Index index = 0; index < seen.block_count(); ++index) {
    const Rect rect = seen.block(index);
    scheduler::Block& block =
        *(*blocks)[matrix.node->layout().find(matrix.transposed ? rect.transposed() : rect)];
    scheduler::Whereabouts places = matrix.node->engine()->scheduler().locate(block);
    locations.push_back({{rect.rows.begin, rect.rows.end},
                         {rect.cols.begin, rect.cols.end},
                         Bytes(block.size_bytes),
                         std::move(places.devices),
                         places.on_host,
                         places.on_disk});
  }
  return locations;
}

}  // namespace spillway::detail
