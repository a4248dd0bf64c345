#include "runtime/io/bands.hpp"

#include <algorithm>
#include <vector>

#include "device/buffer.hpp"
#include "device/host.hpp"
#include "runtime/io/host_cells.hpp"
#include "runtime/io/host_transfer.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/lowering/room.hpp"
#include "runtime/ops/slice.hpp"
#include "scheduler/loop.hpp"

namespace spillway::runtime {
namespace {

/// Host memory that is never cleared, and only grows.
class BandBuffer {
 public:
  std::span<std::byte> for_cells(const Rect& rect, ElementType type) {
    const std::size_t size_bytes = rect.cells() * size_of(type);
    if (size_bytes > storage_.size_bytes()) {
      storage_ = {};
      storage_ = device::Storage(pages_, size_bytes);
      // Parsers go through it in order, and would all wait for the same page.
      device::touch_pages(storage_.data(), size_bytes);
    }
    return {storage_.data(), size_bytes};
  }

 private:
  device::HostPages pages_;
  device::Storage storage_;
};

/// Small blocks go together, as one would not keep all the cores busy. Tiny ones come with budgets
/// that a part of the usual size would not fit.
Index band_cells(const Engine& engine, ElementType type) {
  constexpr Index most_blocks_in_band = 256;
  return std::min(Index{1} << 22U, most_blocks_in_band * block_cells(engine, type));
}

/// The most of a pending matrix that is stored at once. It should be a whole row of blocks, since a
/// part of a product costs as much as its block, but a wide matrix may have no other row.
Index part_cells(const Engine& engine, ElementType type) {
  constexpr Index most_bands_in_part = 16;
  const Index band = std::max(band_cells(engine, type), block_cells(engine, type));
  const auto room = static_cast<Index>(capacity_of(engine).total() / 4 / size_of(type));
  return std::clamp(room, band, most_bands_in_part * band);
}

/// Cuts a rectangle into some that follow each other in row-major order.
template <class Visit>
void cut_in_order(const Rect& whole, Index most_cells, BandWidth width, const Visit& visit) {
  const Index height = std::max<Index>(most_cells / whole.cols.size(), 1);
  const Index length = width == BandWidth::whole_rows ? whole.cols.size() : most_cells;
  for (Index row = whole.rows.begin; row < whole.rows.end; row += height) {
    for (Index col = whole.cols.begin; col < whole.cols.end; col += length) {
      visit(whole.overlap({{row, row + height}, {col, col + length}}));
    }
  }
}

/// Each rank's bands, which hold all the blocks that `owner_of` gives it.
std::vector<std::vector<Rect>> bands_by_rank(const Engine& engine, ElementType type,
                                             const Layout& layout, BandWidth width,
                                             const std::function<int(Index)>& owner_of) {
  const Index most_cells = band_cells(engine, type);
  std::vector<std::vector<Rect>> by_rank(engine.ranks());
  // Joins the last band to the one before it, if they make a rectangle that is not too large.
  const auto join = [&](std::vector<Rect>& bands) {
    if (bands.size() < 2) return false;
    const Rect last = bands.back();
    Rect& before = bands[bands.size() - 2];
    const bool is_beside = before.rows == last.rows && before.cols.end == last.cols.begin;
    const bool is_below = before.cols == last.cols && before.rows.end == last.rows.begin;
    if (!(is_beside || is_below) || before.cells() + last.cells() > most_cells) return false;
    before.rows.end = last.rows.end;
    before.cols.end = last.cols.end;
    bands.pop_back();
    return true;
  };
  for (Index block = 0; block < layout.block_count(); ++block) {
    std::vector<Rect>& bands = by_rank[owner_of(block)];
    Rect rect = layout.block(block);
    if (!bands.empty() && rect.overlap(bands.back()) == rect) continue;
    if (width == BandWidth::whole_rows) rect.cols = layout.whole().cols;
    bands.push_back(rect);
    while (join(bands)) {
    }
  }
  return by_rank;
}

/// A rectangle of a matrix, where it is stored.
struct StoredPart {
  /// The caller evaluates `matrix`.
  StoredPart(const Handle& whole, bool is_stored, const Rect& part)
      : matrix(is_stored ? whole : make_slice(whole, part)),
        frame(is_stored ? layout_of(whole).whole() : part) {}

  void copy(const Rect& rect, std::span<std::byte> to) const {
    download(matrix, rect.within(frame), to.data());
  }

  [[nodiscard]] bool is_on(int rank, const Rect& rect) const {
    const BlocksPtr blocks = blocks_of(matrix);
    const Rect local = rect.within(frame);
    bool is_there = true;
    matrix.node->layout().for_each_part(
        matrix.transposed ? local.transposed() : local, [&](Index block, const Rect& /*part*/) {
          is_there = is_there && matrix.node->engine()->owner_of(*(*blocks)[block]) == rank;
        });
    return is_there;
  }

  Handle matrix;
  Rect frame;  ///< Where `matrix` lies in the whole.
};

/// By the blocks that a stored matrix has, or those that a pending one would get.
std::vector<std::vector<Rect>> bands_of_owners(const Handle& matrix, bool is_stored) {
  Engine& engine = *matrix.node->engine();
  const scheduler::Cluster* cluster = engine.together();
  const Layout layout = layout_of(matrix);
  const Layout& as_stored = matrix.node->layout();
  const BlocksPtr blocks = is_stored ? blocks_of(matrix) : nullptr;
  const Dealing dealing(as_stored, engine.site_count());
  return bands_by_rank(engine, matrix.node->type(), layout, BandWidth::any, [&](Index block) {
    if (cluster == nullptr) return engine.rank();
    if (matrix.transposed) block = as_stored.find(layout.block(block).transposed());
    return is_stored ? engine.owner_of(*(*blocks)[block])
                     : cluster->sites().rank_of(dealing.site_of(block));
  });
}

}  // namespace

Handle from_bands(const EnginePtr& engine, std::string_view doing, ElementType type,
                  const Layout& layout, BandWidth width, const BandReader& read) {
  NewMatrix matrix(engine, type, layout);
  engine->on_every_rank(doing, [&] {
    const auto by_rank = bands_by_rank(*engine, type, layout, width,
                                       [&](Index block) { return matrix.owner_of(block); });
    BandBuffer buffer;
    for (const Rect& band : by_rank[engine->rank()]) {
      const std::span<std::byte> bytes = buffer.for_cells(band, type);
      read(band, bytes);
      const HostCells cells{bytes.data(), band, static_cast<Index>(size_of(type))};
      layout.for_each_part(band, [&](Index block, const Rect& rect) {
        if (matrix.owner_of(block) == engine->rank()) matrix.write(block, writer_of(cells, rect));
      });
    }
  });
  return matrix.finish();
}

void to_bands_in_order(const Handle& matrix, std::string_view doing, BandWidth width,
                       const BandWriter& write) {
  const Layout layout = layout_of(matrix);
  if (layout.cells() == 0) return;
  Engine& engine = *matrix.node->engine();
  const ElementType type = matrix.node->type();
  const bool is_stored = matrix.node->is_final();
  const bool is_first = engine.together() == nullptr || engine.rank() == 0;
  const Index most_cells = band_cells(engine, type);
  BandBuffer buffer;
  const auto write_part = [&](const Rect& rect) {
    const StoredPart part(matrix, is_stored, rect);
    cut_in_order(rect, most_cells, width, [&](const Rect& band) {
      const std::span<std::byte> cells = buffer.for_cells(band, type);
      part.copy(band, cells);
      engine.on_every_rank(doing, [&] {
        if (is_first) write(band, cells);
      });
    });
  };
  const Index height = most_cells / layout.cols.extent();
  for (Index panel = 0; panel < layout.rows.count();) {
    Rect stripe{layout.rows[panel++], layout.whole().cols};
    while (panel < layout.rows.count() && layout.rows[panel].end - stripe.rows.begin <= height) {
      stripe.rows.end = layout.rows[panel++].end;
    }
    cut_in_order(stripe, part_cells(engine, type), width, write_part);
  }
}

void to_own_bands(const Handle& matrix, std::string_view doing, const BandWriter& write) {
  Engine& engine = *matrix.node->engine();
  const ElementType type = matrix.node->type();
  const bool is_stored = matrix.node->is_final();
  const std::vector<std::vector<Rect>> by_rank = bands_of_owners(matrix, is_stored);
  const std::vector<Rect>& own = by_rank[engine.rank()];
  BandBuffer buffer;
  BandBuffer passing;
  // In a wave, each rank has one band.
  for (std::size_t wave = 0;; ++wave) {
    std::vector<std::pair<int, StoredPart>> parts;
    std::vector<Handle> matrices;
    for (int rank = 0; rank < engine.ranks(); ++rank) {
      if (wave >= by_rank[rank].size()) continue;
      parts.emplace_back(rank, StoredPart(matrix, is_stored, by_rank[rank][wave]));
      matrices.push_back(parts.back().second.matrix);
    }
    if (parts.empty()) return;
    evaluate(matrices);
    const StoredPart* unread = nullptr;
    for (const auto& [rank, part] : parts) {
      const Rect& band = by_rank[rank][wave];
      const bool is_own = rank == engine.rank();
      if (engine.together() == nullptr || !part.is_on(rank, band)) {
        part.copy(band, (is_own ? buffer : passing).for_cells(band, type));
      } else if (is_own) {
        unread = &part;
      }
    }
    engine.on_every_rank(doing, [&] {
      if (wave >= own.size()) return;
      const std::span<std::byte> cells = buffer.for_cells(own[wave], type);
      if (unread != nullptr) {
        const scheduler::Alone alone;
        unread->copy(own[wave], cells);
      }
      write(own[wave], cells);
    });
  }
}

}  // namespace spillway::runtime
