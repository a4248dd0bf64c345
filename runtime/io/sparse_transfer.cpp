#include "runtime/io/sparse_transfer.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "kernels/sparse/pattern.hpp"
#include "kernels/types/dispatch.hpp"
#include "runtime/io/host_transfer.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/sparse/collect.hpp"

namespace spillway::runtime::sparse {
namespace {

std::vector<std::byte> bytes_of(const EnginePtr& engine, const BlockPtr& block) {
  constexpr ElementType word = ElementType::float32;
  const Layout layout{Cuts(static_cast<Index>(block->size_bytes / size_of(word))), Cuts(1)};
  std::vector<std::byte> bytes(block->size_bytes);
  download(make_stored(engine, word, layout, std::make_shared<const BlockTable>(Blocks{block})),
           layout.whole(), bytes.data());
  return bytes;
}

/// A tile on the host, read from the top.
class TileReader {
 public:
  TileReader(const Tiles& tiles, Index tile)
      : words_(bytes_of(tiles.engine(), (*blocks_of(tiles.pattern))[tile])),
        values_(bytes_of(tiles.engine(), (*blocks_of(tiles.values))[tile])),
        pattern_(tiles[tile].shape(), words_.data()) {}

  [[nodiscard]] Index end_row() const { return pattern_.box.row + pattern_.box.rows; }

  template <class T>
  void append_row(Index row, Band& band) {
    row -= pattern_.box.row;
    for (; next_ < pattern_.count &&
           (pattern_.lists_rows ? pattern_.rows[next_] == row : next_ < pattern_.rows[row + 1]);
         ++next_) {
      const std::byte* value = values_.data() + next_ * sizeof(T);
      if (*reinterpret_cast<const T*>(value) == 0) continue;
      band.columns.push_back(pattern_.box.col + pattern_.columns[next_]);
      band.values.insert(band.values.end(), value, value + sizeof(T));
    }
  }

 private:
  std::vector<std::byte> words_, values_;
  problems::Pattern pattern_;
  Index next_ = 0;
};

}  // namespace

void LocalEntries::add(Index count, const KeyWriter& keys, const std::byte* values) {
  scheduler::Scheduler& scheduler = engine_->scheduler();
  const std::size_t value_bytes = size_of(target_.type);
  for (Index first = 0; first < count; first += run_capacity(*engine_)) {
    const Index length = std::min(run_capacity(*engine_), count - first);
    const Run run{scheduler.make_block(length * sizeof(Index), true),
                  scheduler.make_block(length * value_bytes, true), length};
    scheduler.write(*run.keys, runs_.size(), [&](std::size_t offset, auto bytes) {
      keys(first + static_cast<Index>(offset / sizeof(Index)),
           {reinterpret_cast<Index*>(bytes.data()), bytes.size() / sizeof(Index)});
    });
    scheduler.write(*run.values, runs_.size(), [&](std::size_t offset, auto bytes) {
      std::memcpy(bytes.data(), values + first * value_bytes + offset, bytes.size());
    });
    runs_.push_back(run);
  }
}

void LocalEntries::add_csr(Index first_row, std::span<const Index> offsets,
                           std::span<const Index> columns, const std::byte* values, Span some) {
  const auto write_keys = [&](Index first, std::span<Index> keys) {
    Index entry = some.begin + first;
    Index row = std::ranges::upper_bound(offsets, entry) - offsets.begin() - 1;
    for (Index& key : keys) {
      while (offsets[row + 1] <= entry) ++row;
      key = (first_row + row) * target_.cols + columns[entry++];
    }
  };
  add(some.size(), write_keys, values + some.begin * size_of(target_.type));
}

/// Makes the runs those of all ranks.
void LocalEntries::share(scheduler::Cluster& cluster) {
  Engine& engine = *engine_;
  std::vector<Run> own = std::exchange(runs_, {});
  const auto messages = cluster.gather("loading a sparse matrix", [&](device::Packer& mine) {
    for (const Run& run : own) mine.put(run.count);
  });
  for (int rank = 0; rank < cluster.size(); ++rank) {
    auto next = own.begin();
    for (device::Unpacker its(messages[rank]); !its.done();) {
      const auto count = its.get<Index>();
      const Run& run = runs_.emplace_back(
          rank == cluster.rank()
              ? std::move(*next++)
              : Run{engine.scheduler().make_block(count * sizeof(Index), true),
                    engine.scheduler().make_block(count * size_of(target_.type), true), count});
      cluster.name(*run.keys, rank);
      cluster.name(*run.values, rank);
    }
  }
}

Handle LocalEntries::assemble() {
  if (scheduler::Cluster* cluster = engine_->together()) share(*cluster);
  Blocks keys;
  Blocks values;
  std::vector<Index> counts;
  for (Run& run : std::exchange(runs_, {})) {
    keys.push_back(std::move(run.keys));
    values.push_back(std::move(run.values));
    counts.push_back(run.count);
  }
  const Layout layout{Cuts::of_lengths(std::move(counts)), Cuts(1)};
  std::vector<Handle> columns(2);
  columns[0] = make_stored(engine_, ElementType::int64, layout,
                           std::make_shared<const BlockTable>(std::move(keys)));
  columns[1] = make_stored(engine_, target_.type, layout,
                           std::make_shared<const BlockTable>(std::move(values)));
  return from_keys(engine_, target_, std::move(columns));
}

void for_each_band(const Tiles& tiles, const std::function<void(const Band&)>& visit) {
  constexpr Index most_items = Index{1} << 20U;
  std::multimap<Index, Index> waiting;  // By first row.
  for (Index i = 0; i < tiles.count(); ++i) waiting.emplace(tiles[i].rect.rows.begin, i);
  std::map<Index, TileReader> open;  // By tile, and so from left to right.
  Band band{{0}, {}, {}};
  kernels::with_type(tiles.type(), [&]<class T>(T) {
    for (Index row = 0; row < tiles.rows; ++row) {
      while (!waiting.empty() && waiting.begin()->first == row) {
        const Index tile = waiting.extract(waiting.begin()).mapped();
        open.try_emplace(tile, tiles, tile);
      }
      for (auto reader = open.begin(); reader != open.end();) {
        reader->second.append_row<T>(row, band);
        reader = reader->second.end_row() == row + 1 ? open.erase(reader) : std::next(reader);
      }
      band.offsets.push_back(std::ssize(band.columns));
      if (row + 1 < tiles.rows && std::ssize(band.offsets) + band.offsets.back() < most_items) {
        continue;
      }
      visit(band);
      band.offsets.resize(1);
      band.columns.clear();
      band.values.clear();
    }
  });
}

}  // namespace spillway::runtime::sparse
