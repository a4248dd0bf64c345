#include "runtime/io/host_transfer.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <deque>
#include <map>

#include "device/parallel.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/io/host_cells.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/lowering/room.hpp"

namespace spillway::runtime {
namespace {

using device::mib;
using scheduler::Cluster;

/// Cells of one block.
struct Part {
  Index block;
  Rect rect;
};

template <class Visit>
void in_parallel(std::size_t count, const Visit& visit) {
  if (count == 1) return visit(0);
  device::isolated([&] { device::parallel_for(std::size_t{0}, count, visit); });
}

/// The parts of a rectangle, none with more than `most_cells`.
std::vector<Part> parts_of(const Layout& layout, const Rect& rect, Index most_cells) {
  std::vector<Part> parts;
  layout.for_each_part(rect, [&](Index block, const Rect& part) {
    const Index width = std::min(part.cols.size(), most_cells);
    const Index height = std::min(part.rows.size(), most_cells / width);
    for (Index row = part.rows.begin; row < part.rows.end; row += height) {
      for (Index col = part.cols.begin; col < part.cols.end; col += width) {
        parts.push_back({block, part.overlap({{row, row + height}, {col, col + width}})});
      }
    }
  });
  return parts;
}

/// `target_of(i)` is where part i goes.
template <class Target>
void read_parts(const Node& node, const BlockTable& blocks, std::span<const Part> parts,
                const Target& target_of) {
  Engine& engine = *node.engine();
  Blocks sources;
  for (const Part& part : parts) {
    const scheduler::BlockPtr& block = blocks[part.block];
    sources.push_back(engine.cluster() != nullptr ? engine.cluster()->blocks().reachable(block)
                                                  : block);
    // Several blocks at once keep the link busy. TBB's threads must not wait for producers, though.
    if (parts.size() > 1) engine.scheduler().await(*sources.back());
  }
  in_parallel(parts.size(), [&](std::size_t i) {
    read_part(engine.scheduler(), *sources[i], node.layout().block(parts[i].block), parts[i].rect,
              target_of(i));
  });
}

/// Each rank reads those of the parts that it owns, and all learn all of them.
void share_parts(Cluster& cluster, const Node& node, const BlockTable& blocks,
                 std::span<const Part> parts, const HostCells& to) {
  const auto owner_of = [&](const Part& part) { return blocks[part.block]->owner; };
  std::map<int, std::size_t> sizes;  // By rank.
  std::vector<std::size_t> offsets;
  std::vector<Part> mine;
  std::vector<std::size_t> my_offsets;
  for (const Part& part : parts) {
    offsets.push_back(sizes[owner_of(part)]);
    sizes[owner_of(part)] += part.rect.cells() * to.cell_bytes;
    cluster.rounds().mix(blocks[part.block]->id);
    if (owner_of(part) != cluster.rank()) continue;
    mine.push_back(part);
    my_offsets.push_back(offsets.back());
  }
  const auto messages = cluster.gather("reading a value", [&](device::Packer& packer) {
    // A value that has failed on one of the ranks that repeat it has failed for all.
    const scheduler::Block& first = *blocks[parts[0].block];
    if (first.is_everywhere && first.replica) {
      if (const auto error = node.engine()->scheduler().outcome(*first.replica))
        std::rethrow_exception(error);
    }
    std::byte* data = packer.extend(sizes[cluster.rank()]).data();
    read_parts(node, blocks, mine, [&](std::size_t i) {
      return HostCells{data + my_offsets[i], mine[i].rect, to.cell_bytes};
    });
  });
  in_parallel(parts.size(), [&](std::size_t i) {
    const std::span message = messages[owner_of(parts[i])];
    if (node.engine()->is_posing()) return;
    to.take(parts[i].rect, 0, message.subspan(offsets[i], parts[i].rect.cells() * to.cell_bytes));
  });
  cluster.traffic().sent_by_host += sizes[cluster.rank()] * (cluster.size() - 1);
  for (const auto& [rank, size_bytes] : sizes) {
    if (rank != cluster.rank()) cluster.traffic().received += size_bytes;
  }
}

void download_together(Cluster& cluster, const Node& node, const BlockTable& blocks,
                       const HostCells& to) {
  constexpr Index part_bytes = 16 * mib;
  constexpr Index wave_bytes = 128 * mib;
  for (const Span span : {to.rect.rows, to.rect.cols}) {
    cluster.rounds().mix(span.begin);
    cluster.rounds().mix(span.end);
  }
  const std::vector<Part> parts = parts_of(node.layout(), to.rect, part_bytes / to.cell_bytes);
  for (auto first = parts.begin(), last = first; first != parts.end(); first = last) {
    for (Index bytes = 0; last != parts.end() && bytes < wave_bytes; ++last) {
      bytes += last->rect.cells() * to.cell_bytes;
    }
    share_parts(cluster, node, blocks, {first, last}, to);
  }
}

std::uint64_t hash_of(std::span<const std::byte> bytes, std::uint64_t seed) {
  constexpr std::size_t chunk_bytes = 4 * mib;
  std::vector<std::uint64_t> hashes(device::ceil_div(bytes.size(), chunk_bytes));
  in_parallel(hashes.size(), [&](std::size_t i) {
    const std::size_t offset = i * chunk_bytes;
    hashes[i] = XXH3_64bits(bytes.data() + offset, std::min(chunk_bytes, bytes.size() - offset));
  });
  return XXH3_64bits_withSeed(hashes.data(), hashes.size() * sizeof(std::uint64_t), seed);
}

}  // namespace

void require_same_input(Cluster& cluster, std::string_view operation, ElementType type, Index rows,
                        Index cols, std::initializer_list<std::span<const std::byte>> arrays) {
  struct Summary {
    Index rows, cols;
    std::uint64_t hash;
  };
  const auto messages = cluster.gather("passing a matrix from the host", [&](device::Packer& mine) {
    auto hash = static_cast<std::uint64_t>(type);
    for (const auto bytes : arrays) hash = hash_of(bytes, hash);
    mine.put(Summary{rows, cols, hash});
  });
  const auto odd = std::ranges::find_if(
      messages, [&](auto its) { return !std::ranges::equal(its, messages[0]); });
  if (odd == messages.end()) return;
  const auto first = device::Unpacker(messages[0]).get<Summary>();
  const auto other = device::Unpacker(*odd).get<Summary>();
  const bool same_shape = first.rows == other.rows && first.cols == other.cols;
  throw ArgumentError{fmt::format(
      "{}: rank {} passed {} than rank 0. Every rank must pass the same; from_local_rows "
      "takes different rows from each",
      operation, odd - messages.begin(),
      same_shape ? "other values"
                 : fmt::format("another shape ({} x {}, not {} x {})", other.rows, other.cols,
                               first.rows, first.cols))};
}

void download(const Handle& matrix, const Rect& rect, void* to) {
  if (rect.empty()) return;
  const BlocksPtr blocks = blocks_of(matrix);
  const Node& node = *matrix.node;
  const HostCells cells{static_cast<std::byte*>(to), matrix.transposed ? rect.transposed() : rect,
                        static_cast<Index>(size_of(node.type())),
                        matrix.transposed && rect.rows.size() > 1 && rect.cols.size() > 1};
  if (Cluster* cluster = node.engine()->together()) {
    return download_together(*cluster, node, *blocks, cells);
  }
  read_parts(node, *blocks, parts_of(node.layout(), cells.rect, cells.rect.cells()),
             [&](std::size_t /*part*/) { return cells; });
}

Handle upload(const EnginePtr& engine, ElementType type, Index rows, Index cols, const void* cells,
              std::size_t count) {
  // NOLINTNEXTLINE(*-const-cast): it only gives
  auto* data = static_cast<std::byte*>(const_cast<void*>(cells));
  // First, so that the ranks then refuse a bad argument together.
  if (Cluster* cluster = engine->together()) {
    require_same_input(*cluster, "from_host", type, rows, cols, {{data, count * size_of(type)}});
  }
  const Layout layout = new_layout("from_host", *engine, type, rows, cols);
  check_cell_count("from_host", layout, count);
  const HostCells from{data, layout.whole(), static_cast<Index>(size_of(type))};
  NewMatrix matrix(engine, type, layout);
  engine->on_every_rank("calling from_host", [&] {
    matrix.write_own([&](const Rect& block) { return writer_of(from, block); });
  });
  return matrix.finish();
}

NewMatrix::NewMatrix(EnginePtr engine, ElementType type, const Layout& layout)
    : engine_(std::move(engine)),
      type_(type),
      layout_(layout),
      dealing_(layout, engine_->site_count()),
      blocks_(table_size(layout.block_count())) {
  shed_recipes(*engine_);
  std::ignore = make_room(*engine_, layout.cells() * size_of(type));
  Cluster* cluster = engine_->together();
  for (Index block = 0; block < layout.block_count(); ++block) {
    blocks_[block] = engine_->scheduler().make_block(layout.block(block).cells() * size_of(type),
                                                     dealing_.shard_of(block).has_value());
    if (cluster != nullptr) cluster->deal(*blocks_[block], dealing_.shard_of(block));
  }
}

int NewMatrix::owner_of(Index block) const { return engine_->owner_of(*blocks_[block]); }

void NewMatrix::write(Index block, const scheduler::Memory::Writer& writer) {
  if (blocks_[block]->id == 0) {
    engine_->scheduler().write(*blocks_[block], dealing_.shard_of(block), writer);
  } else {
    engine_->cluster()->write(*blocks_[block], dealing_.shard_of(block), writer);
  }
}

void NewMatrix::write_own(const std::function<scheduler::Memory::Writer(const Rect&)>& writer_for) {
  if (blocks_.size() == 1) return write(0, writer_for(layout_.block(0)));
  std::deque<scheduler::Memory::Writer> writers;
  std::vector<scheduler::Memory::Filling> fillings;
  std::vector<std::size_t> shards;
  for (Index turn = 0; turn < layout_.block_count();) {
    for (; turn < layout_.block_count() && fillings.size() < engine_->scheduler().device_count();
         ++turn) {
      const Index block = dealing_.index_at(turn);
      if (owner_of(block) != engine_->rank()) continue;
      fillings.push_back(
          {blocks_[block].get(), &writers.emplace_back(writer_for(layout_.block(block)))});
      shards.push_back(own_shard_of(block).value_or(0));
    }
    engine_->scheduler().write(fillings, shards);
    writers.clear();
    fillings.clear();
    shards.clear();
  }
}

std::optional<std::size_t> NewMatrix::own_shard_of(Index block) const {
  const std::optional<std::size_t> shard = dealing_.shard_of(block);
  return blocks_[block]->id != 0 ? engine_->cluster()->sites().within_rank(shard) : shard;
}

void NewMatrix::adopt(Index block, scheduler::Filled bytes) {
  const std::size_t home = own_shard_of(block).value_or(bytes.device);
  engine_->scheduler().adopt(*blocks_[block], home, std::move(bytes));
}

Handle NewMatrix::finish() {
  return make_stored(engine_, type_, layout_, engine_->publish(std::move(blocks_)));
}

}  // namespace spillway::runtime
