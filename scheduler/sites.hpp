#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>
#include <vector>

namespace spillway::scheduler {

/// The devices of all ranks, numbered rank by rank. A shard's site is the remainder of its number
/// by their count, so each rank gets a share in proportion to its devices.
class Sites {
 public:
  explicit Sites(const std::vector<std::size_t>& devices_by_rank)
      : firsts_(devices_by_rank.size() + 1) {
    std::partial_sum(devices_by_rank.begin(), devices_by_rank.end(), firsts_.begin() + 1);
  }

  [[nodiscard]] std::size_t count() const { return firsts_.back(); }
  [[nodiscard]] std::size_t first_of(int rank) const { return firsts_[rank]; }
  [[nodiscard]] int rank_of(std::size_t site) const {
    return static_cast<int>(std::ranges::upper_bound(firsts_, site) - firsts_.begin()) - 1;
  }

  /// Work in one piece goes to the first.
  [[nodiscard]] std::size_t site_of(std::optional<std::size_t> shard) const {
    return shard.value_or(0) % count();
  }
  /// A shard's number among those of its own rank, whose remainder gives its device there.
  [[nodiscard]] std::optional<std::size_t> within_rank(std::optional<std::size_t> shard) const {
    if (!shard) return std::nullopt;
    const std::size_t site = site_of(shard);
    const int rank = rank_of(site);
    return *shard / count() * (first_of(rank + 1) - first_of(rank)) + site - first_of(rank);
  }

 private:
  std::vector<std::size_t> firsts_;
};

}  // namespace spillway::scheduler
