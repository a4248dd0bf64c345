#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "runtime/lowering/schedule.hpp"

namespace spillway::runtime {

/// A runtime's latest schedules, by their keys. Thread-safe.
class ScheduleCache {
 public:
  static constexpr std::size_t most_schedules = 256;
  /// In all, as `Schedule::weight` counts. That is some tens of MiB.
  static constexpr std::size_t most_weight = 1U << 17U;

  struct Counts {
    std::uint64_t built = 0, replayed = 0;
  };

  [[nodiscard]] static ScheduleCache& of(Engine& engine) {
    return engine.extensions().get<ScheduleCache>();
  }

  /// Builds it unless it is known. `key` is the plan's.
  [[nodiscard]] std::shared_ptr<const Schedule> find(Key::Words key, const Plan& plan,
                                                     Engine& engine);
  void clear();

  [[nodiscard]] Counts counts() const;
  void reset_counts();

 private:
  struct Entry {
    std::uint64_t hash;
    Key::Words key;
    std::shared_ptr<const Schedule> schedule;
  };
  using Entries = std::list<Entry>;

  /// Under the lock. The entry moves to `gone`, to be released after it.
  void remove(Entries::iterator entry, Entries& gone);

  mutable std::mutex mutex_;
  Entries entries_;  ///< The latest used first.
  std::unordered_map<std::uint64_t, Entries::iterator> by_hash_;
  std::size_t weight_ = 0;
  Counts counts_;
};

}  // namespace spillway::runtime
