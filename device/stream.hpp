#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "device/timeline.hpp"

namespace spillway::device {

class Deferred;
class DeviceContext;
class Stream;

/// A point in a stream's timeline. It is valid as long as its stream. The default event has always
/// happened.
struct Event {
  Stream* stream = nullptr;
  std::uint64_t position = 0;
  /// If set, the point is the end of this work, which may not be on its stream yet. Whoever waits
  /// for the event first queues it, and gets the exception if that has failed.
  std::shared_ptr<Deferred> deferred{};
  bool ignores_failure = false;

  /// The same point, for those who need the work's memory and not its result.
  [[nodiscard]] Event whatever_the_outcome() const { return {stream, position, deferred, true}; }
  /// The same point in a stream. It queues deferred work, and throws that work's failure.
  [[nodiscard]] Event queued() const;

  /// Asks the device. @throws DeviceError if it has failed.
  [[nodiscard]] bool happened() const;
  /// Answers from what the host has already seen, so it may say no too often.
  [[nodiscard]] bool seen() const noexcept;
  /// Blocks the calling thread. @throws DeviceError if the device has failed.
  void synchronize() const;
  /// The same, unless an `Interruption` ends the wait.
  void await() const;
};

/// Events that must all happen. It keeps only the latest of each stream, so it stays small.
class EventSet {
 public:
  void add(const Event& event);
  void add(const EventSet& events);
  [[nodiscard]] bool happened() const;
  /// Waits for all, even if one throws.
  void synchronize() const;
  /// Queues those that are deferred, and keeps their failures for whoever waits.
  void queue() const;

  [[nodiscard]] auto begin() const { return events_.begin(); }
  [[nodiscard]] auto end() const { return events_.end(); }

 private:
  void add_deferred(const Event& event);

  std::vector<Event> events_;
};

/// Device time, added up as the timed work completes.
using Nanoseconds = std::atomic<std::int64_t>;

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

/// An ordered queue of work on one device. Any thread may use it. Calls that queue work return
/// without waiting, and the memory they name must stay valid until a later event has happened.
class Stream {
 public:
  explicit Stream(DeviceContext& context) : context_(&context) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  [[nodiscard]] DeviceContext& context() const { return *context_; }

  /// Either side may be host memory, or memory of any device of the same kind. Host memory that
  /// is not from `DeviceContext::host_memory` may make the call wait.
  virtual void copy(void* to, const void* from, std::size_t size_bytes) = 0;
  virtual void zero(void* to, std::size_t size_bytes) = 0;

  /// The point after everything queued so far.
  [[nodiscard]] virtual Event record() = 0;
  /// A point no earlier than any that has been recorded. It may spare the device a new one.
  [[nodiscard]] virtual Event latest() { return record(); }

  /// Holds later work on this stream back until `event`.
  void wait(const Event& event) {
    if (event.deferred) return wait(event.queued());
    if (event.stream != this && !event.seen()) wait_for_other(event);
  }
  /// For all of them, even if one throws.
  void wait(const EventSet& events);

  void synchronize() { record().synchronize(); }

  /// From now on, timed work also goes to a lane of `timeline`.
  void trace(Timeline& timeline, Timeline::Lane lane);

  /// Adds the device time of what `enqueue` queues to `total`, unless that is null. The sum is
  /// complete after `synchronize`.
  template <class Enqueue>
  void timed(const Activity& activity, Nanoseconds* total, const Enqueue& enqueue) {
    const ProfilerRange range(activity);
    if (total == nullptr && timeline_ == nullptr) return enqueue();
    const std::lock_guard lock(timing_mutex_);
    start_timing();
    enqueue();
    stop_timing(make_report(activity, total));
  }

 protected:
  /// Is told when work began and ended, as `Timeline::now` counts.
  using Report = std::function<void(std::int64_t start, std::int64_t end)>;

  virtual void start_timing() = 0;
  virtual void stop_timing(Report report) = 0;
  virtual void wait_for_other(const Event& event) = 0;
  virtual bool poll(std::uint64_t position) = 0;
  /// Or until the deadline, if there is one.
  virtual void block_until(std::uint64_t position, Deadline deadline) = 0;

  [[nodiscard]] std::uint64_t reached() const { return reached_.load(std::memory_order_acquire); }
  void set_reached(std::uint64_t position) { reached_.store(position, std::memory_order_release); }

 private:
  friend struct Event;

  [[nodiscard]] Report make_report(const Activity& activity, Nanoseconds* total) const;

  DeviceContext* context_;
  Timeline* timeline_ = nullptr;
  std::size_t lane_ = 0;
  std::atomic<std::uint64_t> reached_{0};
  std::mutex timing_mutex_;
};

[[nodiscard]] bool has_seen_deferred(const Event& event) noexcept;

inline bool Event::seen() const noexcept {
  if (deferred) return has_seen_deferred(*this);
  return stream == nullptr || position <= stream->reached();
}

inline bool Event::happened() const {
  if (deferred) return queued().happened();
  return seen() || stream->poll(position);
}

inline void Event::synchronize() const {
  if (deferred) return queued().synchronize();
  if (!seen()) stream->block_until(position, std::nullopt);
}

}  // namespace spillway::device
