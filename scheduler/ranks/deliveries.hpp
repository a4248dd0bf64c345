#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "scheduler/ranks/router.hpp"

namespace spillway::scheduler {

class Cluster;

/// Fills rounds with blocks that change their owner. Every rank lists them all, by their sites and
/// sizes, and has records only of those that it gives or gets. For use within a `Cluster::Share`
/// that does not cross.
class Deliveries {
 public:
  explicit Deliveries(Cluster& cluster);

  /// Whether the round has room for one more between those sites.
  [[nodiscard]] bool fits(std::size_t size_bytes, std::size_t from, std::size_t to) const;
  /// The rank of `from` gives up `block`, whose producer is queued. The rank of `to` gets a block
  /// of its own there, which tasks may read once the round has been sent.
  void add(BlockPtr& block, std::size_t size_bytes, std::size_t from, std::size_t to);
  /// Queues the round, unless no rank has a part in it, and begins another.
  void send();

 private:
  Cluster* cluster_;
  std::vector<std::size_t> bytes_;  ///< By rank.
  std::uint64_t count_ = 0;
  Stage round_;
};

}  // namespace spillway::scheduler
