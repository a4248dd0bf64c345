#include "runtime/graph/dealing.hpp"

#include "device/sizes.hpp"

namespace spillway::runtime {

Dealing::Dealing(Index count, Index sites) : count_(count), sites_(sites) {}

Dealing::Dealing(const Layout& layout, Index sites) : Dealing(layout.block_count(), sites) {
  block_cols_ = layout.cols.count();
  for (Index down = 2; down * down <= sites; ++down) {
    if (sites % down != 0 || layout.rows.count() % down != 0 || block_cols_ % (sites / down) != 0) {
      continue;
    }
    tiles_down_ = layout.rows.count() / down;
    tiles_across_ = block_cols_ / (sites / down);
  }
}

Dealing Dealing::in_turn(Index count, Index sites) {
  Dealing dealing(count, sites);
  dealing.goes_in_turn_ = true;
  return dealing;
}

Index Dealing::first_of(Index site) const { return device::ceil_div(site * count_, sites_); }

std::optional<std::size_t> Dealing::shard_of(Index index) const {
  if (count_ == 1) return std::nullopt;
  if (goes_in_turn_ || sites_ == 1) return index;
  if (!is_grid()) {
    const Index site = index * sites_ / count_;
    return (index - first_of(site)) * sites_ + site;
  }
  const Index i = index / block_cols_;
  const Index j = index % block_cols_;
  const Index site = i / tiles_down_ * (block_cols_ / tiles_across_) + j / tiles_across_;
  return (i % tiles_down_ * tiles_across_ + j % tiles_across_) * sites_ + site;
}

Index Dealing::index_at(Index turn) const {
  if (goes_in_turn_ || sites_ == 1) return turn;
  const Index round = turn / sites_;
  Index site = turn % sites_;
  if (is_grid()) {
    const Rect area = area_of(site);
    return (area.rows.begin + round / tiles_across_) * block_cols_ + area.cols.begin +
           round % tiles_across_;
  }
  // Only the sites with longer runs take part in the last round.
  if (round == count_ / sites_) site = site * sites_ / (count_ % sites_);
  return first_of(site) + round;
}

Rect Dealing::area_of(Index site) const {
  if (is_grid()) {
    const Index across = block_cols_ / tiles_across_;
    return {Span{0, tiles_down_}.shifted(site / across * tiles_down_),
            Span{0, tiles_across_}.shifted(site % across * tiles_across_)};
  }
  const Span run{first_of(site), first_of(site + 1)};
  if (run.size() == 0) return {};
  return {{run.begin / block_cols_, (run.end - 1) / block_cols_ + 1}, {0, block_cols_}};
}

std::vector<Span> Dealing::runs_of(Span sites) const {
  std::vector<Span> pieces;
  if (!is_grid()) pieces.push_back({first_of(sites.begin), first_of(sites.end)});
  for (Index site = sites.begin; is_grid() && site < sites.end; ++site) {
    const Rect area = area_of(site);
    for (Index row = area.rows.begin; row < area.rows.end; ++row) {
      pieces.push_back(area.cols.shifted(row * block_cols_));
    }
  }
  std::ranges::sort(pieces);
  std::vector<Span> runs;
  for (const Span piece : pieces) {
    if (!runs.empty() && runs.back().end == piece.begin) {
      runs.back().end = piece.end;
    } else if (piece.size() > 0) {
      runs.push_back(piece);
    }
  }
  return runs;
}

}  // namespace spillway::runtime
