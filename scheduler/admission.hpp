#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "scheduler/block.hpp"

namespace spillway::scheduler {

class Scheduler;

/// Keeps a loop's iterations from taking more memory together than one would need alone. The oldest
/// is never held up. The others wait to make blocks while the live ones of all running iterations
/// exceed a share of the devices.
class Admission {
 public:
  /// A running iteration, whose age counts from its first charge. It is its thread's while it
  /// lives.
  class Seat {
   public:
    explicit Seat(Admission& admission);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    /// Null unless this thread runs an iteration of that scheduler's.
    [[nodiscard]] static Seat* current(const Scheduler& scheduler);

    /// Counts new blocks as this iteration's until they die, unless they must wait. It may first
    /// wait up to `patience` for an iteration to end.
    [[nodiscard]] bool try_charge(const std::vector<Block*>& blocks,
                                  std::chrono::milliseconds patience = {});
    /// It never waits again.
    void exempt() { exempt_ = true; }

   private:
    Admission* admission_;
    std::shared_ptr<Tally> live_bytes_;  ///< Null until it has a place.
    std::list<Seat*>::iterator place_;
    bool exempt_ = false;
  };

  explicit Admission(const Scheduler& scheduler);

 private:
  const Scheduler* scheduler_;
  std::size_t limit_bytes_;
  std::mutex mutex_;
  std::condition_variable left_;
  std::list<Seat*> seats_;  ///< Oldest first.
};

}  // namespace spillway::scheduler
