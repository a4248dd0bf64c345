#include "runtime/graph/layout.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstdint>
#include <numeric>
#include <spillway/errors.hpp>

#include "device/sizes.hpp"

namespace spillway::runtime {
namespace {

constexpr Index spread_blocks = 8;

/// Their records alone would take hundreds of GiB, on every rank.
constexpr Index most_blocks = Index{1} << 31U;

/// Spreading stops at a share of a full block, below which a task is mostly overhead.
struct SmallestShare {
  Index small_blocks, large_blocks;

  [[nodiscard]] Index of(std::size_t block_bytes) const {
    return block_bytes >= 64 * device::mib ? large_blocks : small_blocks;
  }
};

/// Large blocks are a GPU's, which reads 64 MiB in the time that an operation takes to start. From
/// two blocks on, a pass takes long enough for eight GPUs to gain more than they lose in meeting.
constexpr SmallestShare for_a_short_pass{32, 2};
constexpr SmallestShare for_a_pass{32, 4};
constexpr SmallestShare for_a_product{32, 8};

Index round_down(Index n) {
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(n)));
}
Index round_up(Index n) { return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(n))); }

Index block_cells_of(const Layout& layout) { return layout.rows.longest() * layout.cols.longest(); }

/// Rows stay whole for as long as they are no longer than a tile's, which row-wise fusion needs.
Layout halved(Layout layout, Index block_cells) {
  const Index height = layout.rows.longest();
  const Index width = layout.cols.longest();
  const bool by_rows = height > 1 && (width <= tile_side(block_cells) || height >= width);
  Cuts& cuts = by_rows ? layout.rows : layout.cols;
  cuts = cuts.halved();
  return layout;
}

/// It stops short of more blocks than `spread_blocks`, which would only take turns on the devices.
Layout spread(Layout layout, Index block_cells, Index smallest_share) {
  while (block_cells_of(layout) > 1 && block_cells_of(layout) * smallest_share > block_cells) {
    const Layout finer = halved(layout, block_cells);
    if (finer.block_count() > spread_blocks || block_cells_of(finer) * smallest_share < block_cells)
      break;
    layout = finer;
  }
  return layout;
}

}  // namespace

Cuts::Cuts(Index extent) : extent_(extent), step_(round_up(extent)), phase_(0) {}

Cuts::Cuts(Index extent, Index step, Index phase)
    : extent_(extent), step_(step), phase_(phase % step) {
  if (count() <= 1) *this = Cuts(extent);
}

Cuts Cuts::of_lengths(std::vector<Index> lengths) {
  if (lengths.size() <= 1) return Cuts(lengths.empty() ? 0 : lengths[0]);
  Cuts cuts;
  cuts.step_ = std::ranges::max(lengths);
  std::partial_sum(lengths.begin(), lengths.end(), lengths.begin());
  cuts.extent_ = lengths.back();
  cuts.ends_ = std::make_shared<const std::vector<Index>>(std::move(lengths));
  return cuts;
}

Cuts Cuts::refined_by(const Cuts& other) const {
  if (other.count() <= 1) return *this;
  const bool nest = count() == 1 || (other.step_ < step_ && phase_ % other.step_ == other.phase_);
  return nest ? other : *this;
}

std::size_t table_size(Index blocks) {
  if (blocks > most_blocks) {
    throw OutOfMemory{fmt::format(
        "an operation needs {} blocks, and at most 2^31 can be tracked. Check its extents, or "
        "raise block_size (SPILLWAY_BLOCK_SIZE)",
        blocks)};
  }
  return static_cast<std::size_t>(blocks);
}

Index tile_side(Index block_cells) {
  return Index{1} << (std::bit_width(static_cast<std::uint64_t>(block_cells)) - 1) / 2;
}

Layout choose_layout(Index rows, Index cols, std::size_t cell_bytes, std::size_t block_bytes) {
  if (rows == 0 || cols == 0) return {Cuts(rows), Cuts(cols)};
  const auto block_cells = static_cast<Index>(block_bytes / cell_bytes);
  const Index side = tile_side(block_cells);
  Layout layout;
  if (cols <= side || (rows / 8 >= cols && cols <= 4 * side && cols <= block_cells)) {
    layout = {Cuts(rows, round_down(block_cells / cols)), Cuts(cols)};
  } else {
    const Index width = rows < side ? round_down(block_cells / rows) : side;
    layout = {Cuts(rows, side), Cuts(cols, width)};
  }
  const bool is_short = layout.cells() < 2 * block_cells;
  return spread(layout, block_cells, (is_short ? for_a_short_pass : for_a_pass).of(block_bytes));
}

Layout spread_product(const Layout& layout, std::size_t cell_bytes, std::size_t block_bytes) {
  return spread(layout, static_cast<Index>(block_bytes / cell_bytes),
                for_a_product.of(block_bytes));
}

Cuts unspread_rows(const Layout& layout, std::size_t cell_bytes, std::size_t block_bytes) {
  const bool is_fine =
      layout.rows.count() > 1 && for_a_short_pass.of(block_bytes) < for_a_pass.of(block_bytes) &&
      block_cells_of(layout) * cell_bytes * for_a_pass.of(block_bytes) <= block_bytes;
  return is_fine ? layout.rows.doubled() : layout.rows;
}

Layout fit_layout(Layout layout, std::size_t cell_bytes, std::size_t block_bytes) {
  const auto block_cells = static_cast<Index>(block_bytes / cell_bytes);
  while (block_cells_of(layout) > block_cells) layout = halved(layout, block_cells);
  return layout;
}

}  // namespace spillway::runtime
