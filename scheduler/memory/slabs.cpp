// Taking slabs from the system and returning them. That takes milliseconds, for which the lock
// would stop every device, so with several devices each tier has a thread for it.
#include <algorithm>
#include <utility>

#include "scheduler/memory/memory.hpp"

namespace spillway::scheduler {

Room Memory::take_free(TierId tier, std::size_t size_bytes, device::Reservation& range,
                       device::MemorySource* preferred) {
  Tier& from = tiers_[tier];
  device::SlabAllocator& allocator = from.allocator;
  if (auto found = slab_threads_.empty() ? allocator.allocate(size_bytes)
                                         : allocator.allocate_in_slabs(size_bytes, preferred)) {
    range = std::move(*found);
    return Room::ready;
  }
  if (slab_threads_.empty() || size_bytes > allocator.budget_bytes() - allocator.used_bytes())
    return Room::none;
  if (from.resizing) return Room::later;
  if (from.resizing_error) std::rethrow_exception(std::exchange(from.resizing_error, nullptr));
  const bool was_refused =
      size_bytes >= from.refused_bytes && std::chrono::steady_clock::now() < from.refused_until;
  device::SlabChange change =
      was_refused ? device::SlabChange{} : allocator.plan_growth(size_bytes, preferred);
  // Another node's empty slab serves sooner than one that has yet to be pinned.
  if (change.is_empty() && preferred == nullptr) change = allocator.plan_trim(size_bytes);
  if (change.is_empty()) return Room::none;
  start_resize(tier, std::move(change), size_bytes);
  return Room::later;
}

bool Memory::forget_refusals() {
  const auto now = std::chrono::steady_clock::now();
  bool were_any = false;
  for (Tier& tier : tiers_) were_any = std::exchange(tier.refused_until, {}) > now || were_any;
  return were_any;
}

void Memory::trim_slabs(Lock& lock) {
  for (TierId tier = 0; tier < tiers_.size(); ++tier) {
    Tier& one = tiers_[tier];
    if (slab_threads_.empty()) {
      one.allocator.trim();
      continue;
    }
    while (one.resizing) await_progress(lock);
    start_resize(tier, one.allocator.plan_trim(), 0);
    while (one.resizing) await_progress(lock);
    one.refused_until = {};
    if (one.resizing_error) std::rethrow_exception(std::exchange(one.resizing_error, nullptr));
  }
}

void Memory::start_resize(TierId tier, device::SlabChange change, std::size_t wanted_bytes) {
  const auto shared = std::make_shared<device::SlabChange>(std::move(change));
  run_on(
      slab_threads_[tier], [shared] { shared->run(); },
      [&resized = tiers_[tier], shared, wanted_bytes](std::exception_ptr error) {
        resized.allocator.finish(std::move(*shared));
        resized.resizing = false;
        resized.resizing_error = std::move(error);
        if (wanted_bytes == 0 || resized.resizing_error || !resized.allocator.starved()) return;
        // Or the request would come again at once, and never turn to evicting.
        resized.refused_bytes = wanted_bytes;
        resized.refused_until = std::chrono::steady_clock::now() + std::chrono::seconds(1);
      });
  tiers_[tier].resizing = true;
}

}  // namespace spillway::scheduler
