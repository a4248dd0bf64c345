#include "runtime/graph/layout.hpp"

#include <bit>
#include <cstdint>

#include "device/sizes.hpp"

namespace spillway::runtime {
namespace {

constexpr Index spread_blocks = 8;

/// Spreading stops at this share of a full block, below which a task is mostly overhead. Large
/// blocks are a GPU's, which reads 16 MiB in the time that one launch takes.
Index smallest_share(std::size_t block_bytes) { return block_bytes >= 64 * device::mib ? 8 : 32; }

Index round_down(Index n) {
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(n)));
}
Index round_up(Index n) { return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(n))); }

Index tile_side(Index block_cells) {
  return Index{1} << (std::bit_width(static_cast<std::uint64_t>(block_cells)) - 1) / 2;
}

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

}  // namespace

Cuts::Cuts(Index extent) : extent_(extent), step_(round_up(extent)), phase_(0) {}

Cuts::Cuts(Index extent, Index step, Index phase)
    : extent_(extent), step_(step), phase_(phase % step) {
  if (count() <= 1) *this = Cuts(extent);
}

Cuts Cuts::refined_by(const Cuts& other) const {
  if (other.count() <= 1) return *this;
  const bool nest = count() == 1 || (other.step_ < step_ && phase_ % other.step_ == other.phase_);
  return nest ? other : *this;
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
  while (layout.block_count() < spread_blocks && block_cells_of(layout) > 1) {
    const Layout finer = halved(layout, block_cells);
    if (block_cells_of(finer) * smallest_share(block_bytes) < block_cells) break;
    layout = finer;
  }
  return layout;
}

Layout fit_layout(Layout layout, std::size_t cell_bytes, std::size_t block_bytes) {
  const auto block_cells = static_cast<Index>(block_bytes / cell_bytes);
  while (block_cells_of(layout) > block_cells) layout = halved(layout, block_cells);
  return layout;
}

Dealing::Dealing(const Layout& layout, int ranks)
    : block_cols_(layout.cols.count()), across_(ranks) {
  for (Index down = 2; down * down <= ranks; ++down) {
    if (ranks % down != 0 || layout.rows.count() % down != 0 || block_cols_ % (ranks / down) != 0) {
      continue;
    }
    down_ = down;
    across_ = ranks / down;
  }
}

Index Dealing::shard_of(Index block) const {
  if (down_ == 1) return block;
  const Index i = block / block_cols_;
  const Index j = block % block_cols_;
  const Index within_rank = i / down_ * (block_cols_ / across_) + j / across_;
  return (within_rank * down_ + i % down_) * across_ + j % across_;
}

}  // namespace spillway::runtime
