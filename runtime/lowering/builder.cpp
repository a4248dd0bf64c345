#include "runtime/lowering/builder.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/lowering/pass_writer.hpp"
#include "scheduler/rehearsal.hpp"

namespace spillway::runtime {
namespace {

/// One block that is the sum of those that the shards give.
Pass::Output sum_output(ElementType type, Index cells) {
  return {kernels::Sink::whole, type, {Cuts(1), Cuts(cells)}, {Reduction::sum, type, true}};
}

std::vector<NumbersAt> with_owners(const Blocks& blocks) {
  std::vector<NumbersAt> lists;
  lists.reserve(blocks.size());
  for (const BlockPtr& block : blocks) lists.push_back({block, block->owner, block->size_bytes});
  return lists;
}

std::vector<std::vector<Index>> gather_numbers(Engine& engine, std::span<const NumbersAt> lists) {
  engine.refuse_if_posing("an operation whose work depends on cells");
  const bool together = engine.together() != nullptr;
  const auto messages = engine.gather("counting cells", [&](device::Packer& mine) {
    for (const auto& [known, owner, size_bytes] : lists) {
      if (together && owner != engine.rank()) continue;
      const BlockPtr block =
          engine.cluster() != nullptr ? engine.cluster()->blocks().reachable(known) : known;
      std::byte* to = mine.extend(size_bytes).data();
      engine.scheduler().read(*block, 0, size_bytes, [&](std::size_t offset, auto bytes) {
        std::ranges::copy(bytes, to + offset);
      });
    }
  });
  std::vector<device::Unpacker> rests(messages.begin(), messages.end());
  std::vector<std::vector<Index>> numbers;
  for (const NumbersAt& list : lists) {
    const auto bytes = rests[together ? list.owner : 0].next(list.size_bytes);
    std::memcpy(numbers.emplace_back(bytes.size() / sizeof(Index)).data(), bytes.data(),
                bytes.size());
  }
  return numbers;
}

}  // namespace

Dealing Builder::dealing_of(Index count) const {
  const Index sites = engine().site_count();
  return count == layout().block_count() ? Dealing(layout(), sites) : Dealing(count, sites);
}

void Builder::sweep(const Dealing& dealing, Span turns,
                    const std::function<void(Index, Step&)>& build) {
  engine().scheduler().sweep(table_size(turns.size()), [&](Index turn, scheduler::TaskList& tasks) {
    const Index index = dealing.index_at(turns.begin + turn);
    Step step(engine(), tasks, dealing, index);
    build(index, step);
  });
}

void Builder::sweep(Index count, const std::function<void(Index, Step&)>& build) {
  sweep(dealing_of(count), {0, count}, build);
}

void Builder::sweep(Span some, Index count, const std::function<void(Index, Step&)>& build) {
  sweep(Dealing::in_turn(count, engine().site_count()), some, build);
}

Blocks Builder::make_blocks(Index count, const std::function<BlockPtr(Index, Step&)>& make) {
  Blocks blocks(table_size(count));
  sweep(count, [&](Index i, Step& step) { blocks[i] = make(i, step); });
  return blocks;
}

Blocks Builder::make_result(const std::function<BlockPtr(const Rect&, Step&)>& make) {
  return make_blocks(layout().block_count(),
                     [&](Index block, Step& step) { return make(layout().block(block), step); });
}

BlockPtr Builder::sum_blocks(ElementType type, Index cells, Index count,
                             const std::function<BlockPtr(Index, Step&)>& make,
                             std::optional<Index> block) {
  Pass pass{{Cuts(count, 1), Cuts(1)},
            {sum_output(type, cells)},
            [&](const Rect& part, Step& step) { return Blocks{make(part.rows.begin, step)}; }};
  if (block) pass.outputs[0].shard = dealing_of(layout().block_count()).shard_of(*block);
  return std::move(PassWriter(engine(), pass, nullptr).submit()[0][0]);
}

Blocks Builder::join(ElementType type, const Layout& layout, std::vector<Piece> pieces,
                     std::span<const std::optional<std::size_t>> shards) {
  std::vector<std::vector<Piece>> by_block(table_size(layout.block_count()));
  for (const Piece& piece : std::exchange(pieces, {})) {
    if (piece.rect.empty()) continue;
    layout.for_each_part(piece.rect, [&](Index block, const Rect& part) {
      by_block[block].push_back({piece.tile.part(part.within(piece.rect)), part});
    });
  }
  Blocks blocks(by_block.size());
  sweep(Dealing(layout, engine().site_count()), {0, layout.block_count()},
        [&](Index block, Step& step) {
          if (!shards.empty()) step = step.at_site(shards[block]);
          step.stay();
          blocks[block] = step.gather(type, layout.block(block), std::move(by_block[block]));
        });
  return blocks;
}

BlockTable Builder::pass_over_result(const std::function<BlockPtr(const Rect&, Step&)>& make) {
  const Pass pass{layout(),
                  {{kernels::Sink::store, type(), layout()}},
                  [&](const Rect& rect, Step& step) { return Blocks{make(rect, step)}; },
                  nullptr,
                  id()};
  return std::move(run_pass(binding(), pass, owner_->passes())[0]);
}

BlockTable Builder::sum_over(const Cuts& parts, const std::function<BlockPtr(Span, Step&)>& make) {
  const auto term = [&](Span rows, Step& step) { return Blocks{make(rows, step)}; };
  return std::move(pass_over_rows(parts, type(), {}, layout().cells(), term)[0]);
}

std::vector<BlockTable> Builder::pass_over_rows(const Cuts& parts, ElementType type,
                                                std::span<const Index> widths, Index summed_cells,
                                                const std::function<Blocks(Span, Step&)>& make) {
  const auto shard = [&](const Rect& rect, Step& step) { return make(rect.rows, step); };
  Pass pass{{parts, Cuts(1)}, {}, shard, nullptr, id()};
  for (const Index width : widths) {
    pass.outputs.push_back({kernels::Sink::store, type, {parts, Cuts(width)}});
  }
  if (summed_cells > 0) pass.outputs.push_back(sum_output(type, summed_cells));
  return run_pass(binding(), pass, owner_->passes());
}

bool Builder::can_wait() { return scheduler::Rehearsal::current() == nullptr; }

std::vector<std::vector<Index>> Builder::read_numbers(const Blocks& blocks) {
  return read_numbers_at(with_owners(blocks));
}

std::vector<std::vector<Index>> Builder::read_numbers_at(std::span<const NumbersAt> lists) {
  std::vector<std::vector<Index>> numbers;
  owner_->wait_in([&] { numbers = gather_numbers(engine(), lists); });
  return numbers;
}

void in_waves(const Engine& engine, Index count, const std::function<void(Span)>& visit) {
  const Settings& settings = engine.settings();
  const auto blocks = static_cast<Index>(settings.smallest_device_bytes / settings.block_bytes);
  const Index length = std::clamp<Index>(blocks / 8, 1, 256) * engine.site_count();
  for (Index first = 0; first < count; first += length) {
    visit({first, std::min(count, first + length)});
  }
}

std::vector<std::vector<Index>> read_numbers(Engine& engine, const Blocks& blocks) {
  return gather_numbers(engine, with_owners(blocks));
}

}  // namespace spillway::runtime
