#include "runtime/host_transfer.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cstring>

#include "device/host.hpp"
#include "runtime/engine.hpp"
#include "runtime/evaluate.hpp"

namespace spillway::runtime {
namespace {

/// Splits `count` cells of a block, from its cell `first` on, into runs that are contiguous in the
/// rectangle `wanted` too. Calls `visit(cells skipped, row, column, length)` for each.
template <class Visit>
void for_each_run(const Rect& block, const Rect& wanted, bool rows_join, Index first, Index count,
                  Visit visit) {
  const Index width = block.cols.size();
  if (rows_join && block.cols == wanted.cols) {
    return visit(0, block.rows.begin + first / width, block.cols.begin + first % width, count);
  }
  for (Index row = first / width; row * width < first + count; ++row) {
    const Index shift = row * width - block.cols.begin;
    const Span run = block.cols.overlap(wanted.cols).shifted(shift).overlap({first, first + count});
    if (run.size() <= 0) continue;
    visit(run.begin - first, block.rows.begin + row, run.begin - shift, run.size());
  }
}

template <std::size_t CellBytes>
void scatter(std::byte* to, Index stride, const std::byte* from, Index count) {
  for (Index i = 0; i < count; ++i) {
    std::memcpy(to + i * stride * CellBytes, from + i * CellBytes, CellBytes);
  }
}

}  // namespace

void download(const Handle& matrix, const Rect& rect, void* to) {
  if (rect.empty()) return;
  const BlocksPtr blocks = blocks_of(matrix);
  const Node& node = *matrix.node;
  const auto cell_bytes = static_cast<Index>(size_of(node.type()));
  const Rect wanted = matrix.transposed ? rect.transposed() : rect;
  const bool turned = matrix.transposed && rect.rows.size() > 1 && rect.cols.size() > 1;
  const Index row_stride = turned ? 1 : wanted.cols.size();
  const Index col_stride = turned ? wanted.rows.size() : 1;

  const auto read_part = [&](Index index, const Rect& part) {
    const Rect block = node.layout().block(index);
    const Rect local = part.within(block);
    const Index first = local.rows.begin * block.cols.size() + local.cols.begin;
    const Index end = (local.rows.end - 1) * block.cols.size() + local.cols.end;
    const auto reader = [&](Index offset, std::span<const std::byte> bytes) {
      const auto copy = [&](Index skipped, Index row, Index col, Index length) {
        const Index cell =
            (row - wanted.rows.begin) * row_stride + (col - wanted.cols.begin) * col_stride;
        std::byte* target = static_cast<std::byte*>(to) + cell * cell_bytes;
        const std::byte* source = bytes.data() + skipped * cell_bytes;
        if (turned) {
          (cell_bytes == 4 ? scatter<4> : scatter<8>)(target, col_stride, source, length);
        } else {
          device::copy_past_cache(target, source, length * cell_bytes);
        }
      };
      for_each_run(block, wanted, !turned, offset / cell_bytes, std::ssize(bytes) / cell_bytes,
                   copy);
    };
    node.engine()->scheduler().read(*(*blocks)[index], first * cell_bytes,
                                    (end - first) * cell_bytes, reader);
  };

  std::vector<std::pair<Index, Rect>> parts;
  node.layout().for_each_part(wanted,
                              [&](Index i, const Rect& part) { parts.emplace_back(i, part); });
  if (parts.size() == 1) return read_part(parts[0].first, parts[0].second);
  // Several blocks at once keep the link busy. TBB's threads must not wait for producers, though.
  for (const auto& [index, part] : parts) node.engine()->scheduler().await(*(*blocks)[index]);
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(std::size_t{0}, parts.size(),
                      [&](std::size_t i) { read_part(parts[i].first, parts[i].second); });
  });
}

Handle upload(const EnginePtr& engine, ElementType type, const Layout& layout, const void* cells) {
  const auto cell_bytes = static_cast<Index>(size_of(type));
  const bool sharded = layout.block_count() > 1;
  Blocks blocks(layout.block_count());
  for (Index index = 0; index < layout.block_count(); ++index) {
    const Rect block = layout.block(index);
    const auto writer = [&](Index offset, std::span<std::byte> bytes) {
      const auto copy = [&](Index skipped, Index row, Index col, Index length) {
        const Index cell = row * layout.cols.extent() + col;
        std::memcpy(bytes.data() + skipped * cell_bytes,
                    static_cast<const std::byte*>(cells) + cell * cell_bytes, length * cell_bytes);
      };
      for_each_run(block, layout.whole(), true, offset / cell_bytes, std::ssize(bytes) / cell_bytes,
                   copy);
    };
    blocks[index] = engine->scheduler().make_block(block.cells() * cell_bytes, sharded);
    engine->scheduler().write(*blocks[index],
                              sharded ? std::optional<std::size_t>(index) : std::nullopt, writer);
  }
  return {std::make_shared<Node>(
      engine, type, layout,
      Node::State{nullptr, std::make_shared<const Blocks>(std::move(blocks))})};
}

}  // namespace spillway::runtime
