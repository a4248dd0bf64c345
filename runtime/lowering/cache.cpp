#include "runtime/lowering/cache.hpp"

#include <xxhash.h>

namespace spillway::runtime {

std::shared_ptr<const Schedule> ScheduleCache::find(Key::Words key, const Plan& plan,
                                                    Engine& engine) {
  const std::uint64_t hash = XXH3_64bits(key.data(), key.size() * sizeof(std::uint64_t));
  {
    const std::lock_guard lock(mutex_);
    const auto known = by_hash_.find(hash);
    if (known != by_hash_.end() && known->second->key == key) {
      entries_.splice(entries_.begin(), entries_, known->second);
      ++counts_.replayed;
      return entries_.front().schedule;
    }
  }
  std::shared_ptr<const Schedule> schedule = build_schedule(plan, engine);
  Entries fresh;
  fresh.push_back({hash, std::move(key), schedule});
  Entries gone;
  const std::lock_guard lock(mutex_);
  ++counts_.built;
  if (schedule->weight > most_weight) return schedule;
  // Another thread may have built it meanwhile.
  if (const auto twin = by_hash_.find(hash); twin != by_hash_.end()) remove(twin->second, gone);
  by_hash_.emplace(hash, fresh.begin());
  entries_.splice(entries_.begin(), fresh);
  weight_ += schedule->weight;
  while (entries_.size() > most_schedules || weight_ > most_weight) {
    remove(std::prev(entries_.end()), gone);
  }
  return schedule;
}

void ScheduleCache::remove(Entries::iterator entry, Entries& gone) {
  by_hash_.erase(entry->hash);
  weight_ -= entry->schedule->weight;
  gone.splice(gone.end(), entries_, entry);
}

void ScheduleCache::clear() {
  Entries gone;
  const std::lock_guard lock(mutex_);
  while (!entries_.empty()) remove(entries_.begin(), gone);
}

ScheduleCache::Counts ScheduleCache::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void ScheduleCache::reset_counts() {
  const std::lock_guard lock(mutex_);
  counts_ = {};
}

}  // namespace spillway::runtime
