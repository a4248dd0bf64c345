#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <string_view>
#include <thread>

#include "device/ranks/communicator.hpp"
#include "device/worker.hpp"
#include "scheduler/counters.hpp"

namespace spillway::scheduler {

/// Names the program's call while it lives, for a rank that is kept waiting in it. It is for calls
/// that what the ranks are doing does not tell apart. The outermost counts.
class CallName {
 public:
  /// `name` is a literal.
  explicit CallName(const char* name) : outer_(running) {
    if (outer_ == nullptr) running = name;
  }
  CallName(const CallName&) = delete;
  CallName& operator=(const CallName&) = delete;
  ~CallName() { running = outer_; }

  /// Null if this thread has named none.
  [[nodiscard]] static const char* current() { return running; }

 private:
  static inline thread_local const char* running = nullptr;

  const char* outer_;
};

/// The one order in which a runtime's ranks meet, and the thread on which they do.
///
/// Every meeting is the same collective, whatever it is for, and carries a hash of the program so
/// far. So a rank that strays or leaves still meets the others, and all of them learn of it in the
/// same round. They then part for good, and every later call throws that `RemoteError`.
class Rounds {
 public:
  /// A place in the program.
  struct Ticket {
    std::uint64_t hash;
    std::string_view doing;  ///< A literal that completes "rank 1 is".
    const char* call = CallName::current();
  };

  /// `spans_launch` says that every rank of the job takes part. `on_parting` runs once, on every
  /// rank, on the sequencer's thread.
  Rounds(device::Communicator& ranks, bool spans_launch, RankTraffic& traffic,
         std::function<void()> on_parting);
  Rounds(const Rounds&) = delete;
  Rounds& operator=(const Rounds&) = delete;
  ~Rounds();

  // These are for the program's thread.

  /// Comes before any work that all ranks do together.
  /// @throws ArgumentError on any other thread, RemoteError once the ranks have parted.
  void enter();
  /// Adds something that must be the same on every rank to the hash.
  void mix(std::uint64_t value) {
    hash_ = ((hash_ ^ value) * 0x9E3779B97F4A7C15 ^ hash_ >> 29U) + 1;
  }
  [[nodiscard]] Ticket ticket(std::string_view doing);
  /// Queues a job, which may `meet`. It must not throw.
  void post(std::function<void()> job) { sequencer_.post(std::move(job)); }
  /// Meets after the queued jobs, and returns every rank's message.
  [[nodiscard]] device::Messages gather(std::string_view doing, const device::Message& mine);

  /// For jobs alone. @throws RemoteError
  [[nodiscard]] device::Messages meet(const Ticket& ticket, const device::Message& mine);

  /// The last round, from any thread. Prints a `RemoteError` that the program has not been given.
  void close() noexcept;

 private:
  void note_use() const;
  void part(std::exception_ptr cause);
  [[nodiscard]] std::exception_ptr parting() const;

  device::Communicator* ranks_;
  RankTraffic* traffic_;
  std::function<void()> on_parting_;
  std::thread::id maker_ = std::this_thread::get_id();
  std::uint64_t number_ = 0;  ///< Among the runtimes that span the launch; 0 if it does not.
  std::uint64_t hash_ = 0;
  mutable std::mutex mutex_;
  std::exception_ptr parting_;
  std::atomic<bool> told_{false};
  std::once_flag closed_;
  device::Worker sequencer_;
};

/// Tells the runtime that this thread used last, if it spans the launch, that the thread is turning
/// to another. Else a rank that strayed there and one that went on here would wait for each other.
void leave_current_runtime();

}  // namespace spillway::scheduler
