#include "runtime/ops/direct.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <spillway/detail/operands.hpp>

#include "runtime/lowering/evaluate.hpp"

namespace spillway::runtime {
namespace {

/// Ranks that queue different work must find out.
void mix_in(Engine& engine, Index count) {
  if (scheduler::Cluster* cluster = engine.together()) cluster->rounds().mix(count);
}

bool is_cut_as(const Handle& matrix, const Layout& layout) {
  const bool is_vector = layout.rows.extent() == 1 || layout.cols.extent() == 1;
  return layout_of(matrix) == layout && (!matrix.transposed || is_vector);
}

}  // namespace

Stored::Stored(const Handle& matrix)
    : type_(matrix.node->type()),
      layout_(matrix.node->layout()),
      blocks_(blocks_of(matrix)),
      transposed_(matrix.transposed) {}

std::vector<Piece> Stored::pieces(const Rect& rect) const {
  std::vector<Piece> found;
  layout_.for_each_part(transposed_ ? rect.transposed() : rect, [&](Index block, const Rect& part) {
    Tile tile = Tile::of((*blocks_)[block], layout_.block(block), part);
    if (transposed_) tile.strides = tile.strides.transposed();
    found.push_back({std::move(tile), {transposed_ ? part.transposed() : part}});
  });
  return found;
}

Tile Stored::tile(const Rect& rect, Step& step) const {
  std::vector<Piece> parts = pieces(rect);
  if (parts.size() == 1) return std::move(parts[0].tile);
  return Tile::of(step.gather(type_, rect, std::move(parts)), rect, rect);
}

BlockPtr Stored::block(const Rect& rect, Step& step) const {
  return step.gather(type_, rect, pieces(rect));
}

Handle make_result(const EnginePtr& engine, ElementType type, const Layout& layout, Blocks blocks) {
  return make_stored(engine, type, layout, engine->publish(std::move(blocks)));
}

Handle make_recut(Handle matrix, const Layout& layout) {
  const EnginePtr engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  return make_node(engine, type, layout,
                   {{.kind = Kind::assemble}, {std::move(matrix)}, {{layout.whole()}}});
}

BlocksPtr recut(const Handle& matrix, const Layout& layout) {
  return blocks_of(is_cut_as(matrix, layout) ? matrix : make_recut(matrix, layout));
}

Stored readable_as(const Handle& matrix, const Layout& layout) {
  constexpr Index most_rereads = 4;
  Stored source(matrix);
  const Layout own = source.layout();
  const auto crosses = [](const Cuts& a, const Cuts& b) {
    return a.longest() > most_rereads * b.longest();
  };
  if (!(crosses(own.rows, layout.rows) && crosses(layout.cols, own.cols)) &&
      !(crosses(layout.rows, own.rows) && crosses(own.cols, layout.cols))) {
    return source;
  }
  const EnginePtr& engine = matrix.node->engine();
  std::vector<std::vector<Patch>> by_block(own.block_count());
  sweep(*engine, {0, own.block_count()}, own.block_count(), [&](Index block, Step& step) {
    layout.for_each_part(own.block(block), [&](Index /*target*/, const Rect& part) {
      by_block[block].push_back({part, source.block(part, step)});
    });
  });
  std::vector<Patch> patches;
  for (auto& some : by_block) std::ranges::move(some, std::back_inserter(patches));
  return Stored(make_patchwork(engine, source.type(), layout, std::move(patches)));
}

Handle rearrange(const Handle& matrix, const Layout& layout) {
  if (is_cut_as(matrix, layout)) return matrix;
  const EnginePtr& engine = matrix.node->engine();
  const Stored source = readable_as(matrix, layout);
  return make_result(engine, source.type(), layout,
                     make_blocks(*engine, layout.block_count(), [&](Index block, Step& step) {
                       step.stay();
                       return source.block(layout.block(block), step);
                     }));
}

Handle make_patchwork(const EnginePtr& engine, ElementType type, const Layout& layout,
                      std::vector<Patch> patches) {
  std::vector<std::vector<Piece>> pieces(table_size(layout.block_count()));
  for (const Patch& patch : std::exchange(patches, {})) {
    if (patch.rect.empty()) continue;
    layout.for_each_part(patch.rect, [&](Index block, const Rect& part) {
      pieces[block].push_back({Tile::of(patch.block, patch.rect, part), {part}});
    });
  }
  return make_result(engine, type, layout,
                     make_blocks(*engine, layout.block_count(), [&](Index block, Step& step) {
                       step.stay();
                       return step.gather(type, layout.block(block), std::move(pieces[block]));
                     }));
}

Index block_cells(const Engine& engine, ElementType type) {
  return static_cast<Index>(std::bit_floor(engine.settings().block_bytes / size_of(type)));
}

void sweep(Engine& engine, Span some, Index count, const std::function<void(Index, Step&)>& build) {
  mix_in(engine, count);
  const scheduler::Scheduler::Planning planning(engine.scheduler());
  engine.scheduler().sweep(some.size(), [&](Index index, scheduler::TaskList& tasks) {
    Step step(engine, tasks, some.begin + index, count);
    build(some.begin + index, step);
  });
}

Blocks make_blocks(Engine& engine, Index count, const std::function<BlockPtr(Index, Step&)>& make) {
  Blocks blocks(table_size(count));
  sweep(engine, {0, count}, count, [&](Index i, Step& step) { blocks[i] = make(i, step); });
  return blocks;
}

BlockPtr sum_blocks(Engine& engine, ElementType type, Index cells, Index count,
                    const std::function<BlockPtr(Index, Step&)>& make) {
  if (count == 1) return make_blocks(engine, count, make)[0];
  mix_in(engine, count);
  const scheduler::Scheduler::Planning planning(engine.scheduler());
  Blocks parts(table_size(count));
  MergeTree tree({{Reduction::sum, type, true}, cells}, type, count);
  BlockPtr total;
  const auto build = [&](Index i, scheduler::TaskList& tasks) {
    Step step(engine, tasks, i, count);
    parts[i] = make(i, step);
  };
  const auto collect = [&](Index i, scheduler::TaskList& tasks) {
    Step step(engine, tasks, 0, 1);
    total = tree.add(step, std::move(parts[i]));
  };
  engine.scheduler().sweep(count, build, collect);
  return total;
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
    for (const BlockPtr& block : engine.own_blocks(blocks)) {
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

Handle number_like(const Handle& matrix, double value) {
  const ElementType type = matrix.node->type();
  return make_number(matrix.node->engine(), type, bits_of(type, value));
}

Handle index_number(const EnginePtr& engine, Index value) {
  return make_number(engine, ElementType::int64, detail::to_bits(value));
}

Handle apply(Operation operation, Handle left, Handle right) {
  const ElementType type = left.node->type();
  return make_map(operation, type, {std::move(left), std::move(right)});
}

}  // namespace spillway::runtime
