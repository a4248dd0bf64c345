#include "runtime/lowering/builder.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/lowering/merge_tree.hpp"

namespace spillway::runtime {

void Builder::sweep(Span some, Index count, const std::function<void(Index, Step&)>& build) {
  engine().scheduler().sweep(table_size(some.size()), [&](Index index, scheduler::TaskList& tasks) {
    Step step(engine(), tasks, some.begin + index, count);
    build(some.begin + index, step);
  });
}

Blocks Builder::make_blocks(Index count, const std::function<BlockPtr(Index, Step&)>& make) {
  Blocks blocks(table_size(count));
  sweep(count, [&](Index i, Step& step) { blocks[i] = make(i, step); });
  return blocks;
}

Blocks Builder::make_result(const std::function<BlockPtr(const Rect&, Step&)>& make) {
  const Layout& cuts = layout();
  Blocks blocks(table_size(cuts.block_count()));
  engine().scheduler().sweep(blocks.size(), [&](Index index, scheduler::TaskList& tasks) {
    Step step(engine(), tasks, cuts, index);
    blocks[index] = make(cuts.block(index), step);
  });
  return blocks;
}

BlockPtr Builder::sum_blocks(ElementType type, Index cells, Index count,
                             const std::function<BlockPtr(Index, Step&)>& make, Index shard,
                             Index shards) {
  Blocks parts(std::min(table_size(count), scheduler::Scheduler::steps_per_wave));
  MergeTree tree = tree_of_sums(engine(), type, cells, count);
  BlockPtr total;
  const auto build = [&](Index i, scheduler::TaskList& tasks) {
    Step step(engine(), tasks, shard * count + i, shards * count);
    parts[i % parts.size()] = make(i, step);
  };
  const auto collect = [&](Index i, scheduler::TaskList& tasks) {
    Step step(engine(), tasks, shard, shards);
    BlockPtr part = std::move(parts[i % parts.size()]);
    total = count == 1 ? std::move(part) : tree.add(step, {std::move(part)});
  };
  engine().scheduler().sweep(count, build, collect);
  return total;
}

Blocks Builder::join(ElementType type, const Layout& layout, std::vector<Piece> pieces) {
  std::vector<std::vector<Piece>> by_block(table_size(layout.block_count()));
  for (const Piece& piece : std::exchange(pieces, {})) {
    if (piece.rect.empty()) continue;
    layout.for_each_part(piece.rect, [&](Index block, const Rect& part) {
      const Rect local = part.within(piece.rect);
      Tile tile = piece.tile;
      tile.strides.offset +=
          local.rows.begin * tile.strides.row + local.cols.begin * tile.strides.col;
      by_block[block].push_back({std::move(tile), part});
    });
  }
  return make_blocks(layout.block_count(), [&](Index block, Step& step) {
    step.stay();
    return step.gather(type, layout.block(block), std::move(by_block[block]));
  });
}

std::vector<std::vector<Index>> Builder::read_numbers(const Blocks& blocks) {
  std::vector<std::vector<Index>> numbers;
  owner_->wait_in([&] { numbers = runtime::read_numbers(engine(), blocks); });
  return numbers;
}

void in_waves(const Engine& engine, Index count, const std::function<void(Span)>& visit) {
  const Settings& settings = engine.settings();
  const auto blocks = static_cast<Index>(settings.smallest_device_bytes / settings.block_bytes);
  const Index length = std::clamp<Index>(blocks / 8, 1, 256) * engine.ranks();
  for (Index first = 0; first < count; first += length) {
    visit({first, std::min(count, first + length)});
  }
}

std::vector<std::vector<Index>> read_numbers(Engine& engine, const Blocks& blocks) {
  const bool together = engine.together() != nullptr;
  const auto messages = engine.gather("counting cells", [&](device::Packer& mine) {
    for (BlockPtr block : together ? engine.own_blocks(blocks) : blocks) {
      if (engine.cluster() != nullptr) block = engine.cluster()->blocks().reachable(block);
      std::byte* to = mine.extend(block->size_bytes).data();
      engine.scheduler().read(*block, 0, block->size_bytes, [&](std::size_t offset, auto bytes) {
        std::ranges::copy(bytes, to + offset);
      });
    }
  });
  std::vector<device::Unpacker> rests(messages.begin(), messages.end());
  std::vector<std::vector<Index>> numbers;
  for (const BlockPtr& block : blocks) {
    const auto bytes = rests[together ? block->owner : 0].next(block->size_bytes);
    std::memcpy(numbers.emplace_back(bytes.size() / sizeof(Index)).data(), bytes.data(),
                bytes.size());
  }
  return numbers;
}

}  // namespace spillway::runtime
