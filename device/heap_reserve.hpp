// A call that finds the C++ heap full throws `std::bad_alloc`. But the runtime's own threads and
// its destructors have no caller to throw to, and the scheduler cannot stop half way through a
// change. Their `new` draws on address space that is set aside, by way of the `std::new_handler`.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

namespace spillway::device {

/// Keeps the reserve while any lives. Other failures of `new` go to the program's own handler.
class HeapReserve {
 public:
  /// Lets its thread draw on the reserve while it lives. So may any thread that is unwinding.
  class Access {
   public:
    explicit Access(bool granted = true) : count_(granted ? 1 : 0) { accesses += count_; }
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access() { accesses -= count_; }

    [[nodiscard]] static bool granted() { return accesses > 0; }

   private:
    int count_;
  };

  /// A mutex whose holder has access.
  class Mutex {
   public:
    void lock() {
      inner_.lock();
      ++accesses;
    }
    [[nodiscard]] bool try_lock() {
      if (!inner_.try_lock()) return false;
      ++accesses;
      return true;
    }
    void unlock() {
      --accesses;
      inner_.unlock();
    }
    /// The caller holds it, and loops.
    void wait_for(std::condition_variable& signal,
                  std::optional<std::chrono::milliseconds> patience = std::nullopt) {
      std::unique_lock held(inner_, std::adopt_lock);
      // NOLINTBEGIN(*-spuriously-wake-up-functions)
      patience ? static_cast<void>(signal.wait_for(held, *patience)) : signal.wait(held);
      // NOLINTEND(*-spuriously-wake-up-functions)
      held.release();
    }

   private:
    std::mutex inner_;
  };

  /// @throws OutOfMemory if there is no room for it.
  HeapReserve();
  HeapReserve(const HeapReserve&) = delete;
  HeapReserve& operator=(const HeapReserve&) = delete;
  ~HeapReserve();

  // Both first take back what has been drawn, as far as there is room.

  /// Comes before new work, which would otherwise go on until the reserve was spent.
  /// @throws std::bad_alloc if it has been drawn on since the last call.
  static void admit_work();
  /// Whether it is draining so fast that the work that is queued should fail too.
  [[nodiscard]] static bool is_draining() noexcept;

 private:
  static inline thread_local int accesses = 0;
};

}  // namespace spillway::device
