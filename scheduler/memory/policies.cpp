#include "scheduler/memory/policies.hpp"

#include <algorithm>
#include <spillway/errors.hpp>
#include <tuple>

namespace spillway::scheduler {
namespace {

/// Belady's rule as far as the queue shows the future. Past that, blocks that the program has left
/// behind go first; of the rest, the latest used, since a loop needs those last.
class Planned final : public Policy {
  [[nodiscard]] bool leaves_before(const Candidate& a, const Candidate& b,
                                   const Demand& demand) const override {
    if (a.next_use && b.next_use) return *a.next_use > *b.next_use;
    if (a.next_use || b.next_use) return !a.next_use;
    if (demand.finds_stale(a) || demand.finds_stale(b)) return a.last_use < b.last_use;
    return std::tie(a.clean, a.last_use) > std::tie(b.clean, b.last_use);
  }
};

class LeastRecent final : public Policy {
  [[nodiscard]] bool leaves_before(const Candidate& a, const Candidate& b,
                                   const Demand& /*demand*/) const override {
    return a.last_use < b.last_use;
  }
};

class MostRecent final : public Policy {
  [[nodiscard]] bool leaves_before(const Candidate& a, const Candidate& b,
                                   const Demand& /*demand*/) const override {
    return a.last_use > b.last_use;
  }
};

class LeastFrequent final : public Policy {
  [[nodiscard]] bool leaves_before(const Candidate& a, const Candidate& b,
                                   const Demand& /*demand*/) const override {
    return std::tie(a.use_count, a.last_use) < std::tie(b.use_count, b.last_use);
  }
};

/// If no block is enough by itself, the largest.
class SmallestEnough final : public Policy {
  [[nodiscard]] bool leaves_before(const Candidate& a, const Candidate& b,
                                   const Demand& demand) const override {
    if (a.size_bytes == b.size_bytes) return a.last_use < b.last_use;
    const bool both_enough = std::min(a.size_bytes, b.size_bytes) >= demand.size_bytes;
    return both_enough ? a.size_bytes < b.size_bytes : a.size_bytes > b.size_bytes;
  }
};

}  // namespace

std::size_t Policy::choose(std::span<const Candidate> candidates, const Demand& demand) const {
  const auto first = std::ranges::min_element(
      candidates, [&](const auto& a, const auto& b) { return leaves_before(a, b, demand); });
  return static_cast<std::size_t>(first - candidates.begin());
}

std::unique_ptr<Policy> make_policy(Eviction eviction) {
  switch (eviction) {
    case Eviction::planned: return std::make_unique<Planned>();
    case Eviction::lru: return std::make_unique<LeastRecent>();
    case Eviction::mru: return std::make_unique<MostRecent>();
    case Eviction::lfu: return std::make_unique<LeastFrequent>();
    case Eviction::min_evict: return std::make_unique<SmallestEnough>();
  }
  throw ArgumentError{"eviction: valid values are planned, lru, mru, lfu and min_evict"};
}

}  // namespace spillway::scheduler
