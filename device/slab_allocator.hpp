#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "device/memory_source.hpp"
#include "device/stream.hpp"

namespace spillway::device {

/// Addresses, with the events after which their earlier users are done with them.
struct Reservation {
  std::byte* data = nullptr;
  std::size_t size_bytes = 0;
  EventSet users;
};

struct AllocatorStats {
  std::uint64_t allocations = 0;
  std::uint64_t reuses = 0;  ///< Allocations that took nothing new from the system.
  std::size_t peak_bytes = 0;
};

/// The slow part of changing an allocator's slabs. It touches only their source, so it can run
/// while others use the allocator.
class SlabChange {
 public:
  /// Returns the empty slabs, after their last users, and then takes a new one if it can.
  void run();

  [[nodiscard]] bool is_empty() const { return returned_.empty() && sizes_to_try_.empty(); }

 private:
  friend class SlabAllocator;

  struct Slab {
    Reservation range;
    MemorySource* source = nullptr;
  };

  std::vector<Slab> returned_;
  std::vector<std::size_t> sizes_to_try_;
  Slab taken_;
};

/// Cuts ranges from large slabs, which are taken as needed and never total more than the budget.
///
/// A range is freed as soon as its last use is queued, and whoever gets it next makes a stream
/// wait for `Reservation::users`. Idle ranges are handed out first, so that independent streams
/// seldom wait for each other. Not thread-safe.
///
/// Slabs come from its own source, unless a call names another as `source`, such as the memory of
/// one NUMA node. All share the budget.
class SlabAllocator {
 public:
  SlabAllocator(MemorySource& source, std::size_t budget_bytes);
  SlabAllocator(const SlabAllocator&) = delete;
  SlabAllocator& operator=(const SlabAllocator&) = delete;
  /// No stream may still be using the slabs.
  ~SlabAllocator();

  /// Nothing if the budget or the source has no room.
  [[nodiscard]] std::optional<Reservation> allocate(std::size_t size_bytes);
  /// The same, from the slabs that there are: those of `source`, or any if that is null.
  [[nodiscard]] std::optional<Reservation> allocate_in_slabs(std::size_t size_bytes,
                                                             const MemorySource* source = nullptr);
  void free(Reservation range);

  // A change is planned, run, and finished even if it has failed, before the next is planned.

  /// A slab for such a request, if the budget has room for one.
  [[nodiscard]] SlabChange plan_growth(std::size_t size_bytes,
                                       MemorySource* source = nullptr) const;
  /// Gives up the empty slabs. Each too small, they may together pay for one of `size_bytes`.
  [[nodiscard]] SlabChange plan_trim(std::size_t size_bytes = 0);
  void finish(SlabChange change);

  /// Reserves the whole gap that ends at `data`, if there is one of at least `least_bytes`, so that
  /// the range there can slide down. The caller then frees as much as it took.
  [[nodiscard]] std::optional<Reservation> take_gap_below(std::byte* data, std::size_t least_bytes);

  /// Returns the slabs that hold nothing to the source, waiting for their last users.
  void trim();

  [[nodiscard]] std::size_t budget_bytes() const { return budget_bytes_; }
  [[nodiscard]] std::size_t used_bytes() const { return used_bytes_; }
  [[nodiscard]] std::size_t slab_bytes() const { return slab_bytes_; }
  /// Whether the source refused the last slab, although the budget allowed it.
  [[nodiscard]] bool starved() const { return starved_; }
  [[nodiscard]] const AllocatorStats& stats() const { return stats_; }
  void reset_stats() { stats_ = {.peak_bytes = used_bytes_}; }

 private:
  using Gaps = std::map<std::byte*, Reservation>;
  using GapSizes = std::set<std::pair<std::size_t, std::byte*>>;
  struct Origin {
    std::size_t size_bytes;
    MemorySource* source;
  };

  struct Spares {
    std::size_t size_bytes;
    std::vector<std::byte*> starts{};
  };

  std::optional<Reservation> take(std::size_t size_bytes, const MemorySource* source);
  std::optional<Reservation> take_cooling(std::size_t size_bytes, const MemorySource* source);
  /// Whether an address is in a slab of that source. Null stands for any.
  [[nodiscard]] bool is_from(const MemorySource* source, std::byte* data) const;
  void apply(SlabChange change);
  void add_slab(SlabChange::Slab slab);
  [[nodiscard]] Gaps::iterator gap_below(std::byte* data);
  void admit_oldest();
  /// Makes gaps of all the ranges that have been freed.
  void admit_all();
  /// Takes a range whose users are done.
  void add_idle(Reservation range);
  std::optional<Reservation> take_spare(std::size_t size_bytes);
  void merge_spares();
  void add_gap(Reservation gap);
  Reservation remove_gap(Gaps::iterator gap);

  MemorySource* source_;
  std::size_t budget_bytes_;
  std::size_t used_bytes_ = 0;
  std::size_t slab_bytes_ = 0;
  bool starved_ = false;
  bool has_fresh_slab_ = false;
  AllocatorStats stats_;
  std::map<std::byte*, Origin> slabs_;
  Gaps gaps_;
  GapSizes gaps_by_size_;
  // Freed but perhaps still in use. Merging these at once would spread their events over the gaps.
  std::deque<Reservation> cooling_;
  // Idle, and not merged yet. A loop asks for the same sizes again, hundreds of times a step.
  std::vector<Spares> spares_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace spillway::device
