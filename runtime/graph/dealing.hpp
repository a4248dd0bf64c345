// Which device owns each block of a matrix, or each shard of a sweep. It changes no bits.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/graph/layout.hpp"

namespace spillway::runtime {

/// Each site (see `scheduler::Sites`) gets one run of neighbours, at the same fraction of the whole
/// whatever their count, so that halos and the operands of one row are mostly local.
class Dealing {
 public:
  Dealing(Index count, Index sites);
  /// Tiles go to a grid of sites, as square as divides them evenly, so that in a product each needs
  /// only some rows of one operand and some columns of the other.
  Dealing(const Layout& layout, Index sites);
  /// For work that covers a changing range of its shards, which runs would leave to a few sites.
  [[nodiscard]] static Dealing in_turn(Index count, Index sites);

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index sites() const { return sites_; }

  /// A number whose remainder by the count of sites is its site. Work in one piece has none.
  [[nodiscard]] std::optional<std::size_t> shard_of(Index index) const;
  [[nodiscard]] Index site_of(Index index) const {
    return static_cast<Index>(shard_of(index).value_or(0)) % sites_;
  }
  /// The order in which to queue them so that all sites are busy at once: each one's first, then
  /// each one's second, and so on.
  [[nodiscard]] Index index_at(Index turn) const;
  /// Of a layout: the rows and the columns of blocks in which a site's lie. It is empty if it has
  /// none.
  [[nodiscard]] Rect area_of(Index site) const;
  /// The indices of some neighbouring sites, as runs that do not touch. Not if they go in turn.
  [[nodiscard]] std::vector<Span> runs_of(Span sites) const;

 private:
  [[nodiscard]] bool is_grid() const { return tiles_down_ > 0; }
  [[nodiscard]] Index first_of(Index site) const;

  Index count_, sites_;
  Index block_cols_ = 1;
  bool goes_in_turn_ = false;
  Index tiles_down_ = 0, tiles_across_ = 0;  ///< For each site of a grid.
};

}  // namespace spillway::runtime
