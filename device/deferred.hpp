// Work that has its event before it is on a stream. Whoever plans it under a lock thus makes no
// call to the driver there.
#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>

#include "device/stream.hpp"
#include "device/worker.hpp"

namespace spillway::device {

/// It is queued once, by the first thread that needs it. Thread-safe.
class Deferred {
 public:
  /// Queues the work, and returns the point after it. It may wait for the events of work that was
  /// deferred earlier, but not for a lock under which any is deferred.
  using Enqueue = std::function<Event()>;

  Deferred(Stream& stream, Enqueue enqueue) : stream_(&stream), enqueue_(std::move(enqueue)) {}

  /// Returns when the work is on its stream, or has failed to get there.
  void queue();
  [[nodiscard]] bool is_queued() const { return is_queued_.load(std::memory_order_acquire); }

  // These two are for work that `is_queued`.
  /// After as much of the work as reached the stream.
  [[nodiscard]] const Event& end() const { return end_; }
  [[nodiscard]] const std::exception_ptr& failure() const { return failure_; }

 private:
  Stream* stream_;
  Enqueue enqueue_;
  std::once_flag once_;
  std::atomic<bool> is_queued_{false};
  Event end_;
  std::exception_ptr failure_;
};

/// Sees that deferred work is queued even if nobody waits for it. Thread-safe.
class Backlog {
 public:
  /// `thread` queues it when it is next free, and must end before this does.
  [[nodiscard]] Event add(Worker& thread, Stream& stream, Deferred::Enqueue enqueue);
  /// Returns when all that was added before is queued.
  void drain();

 private:
  std::mutex mutex_;
  std::deque<std::shared_ptr<Deferred>> waiting_;
  std::size_t drained_ = 0;
  bool is_posted_ = false;
};

}  // namespace spillway::device
