// The parfor engine. Bodies may block, so they run on threads of their own and never on TBB's.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <spillway/parfor_options.hpp>
#include <spillway/types.hpp>

namespace spillway::scheduler {

class Scheduler;

/// Where a thread's small matrices live, and which compute stream its tasks use.
struct Home {
  std::size_t device = 0;
  int lane = 0;
  bool in_loop = false;
};

/// That of the iteration that this thread is running, else the first device and stream.
Home current_home();

/// While one lives, its thread's work involves no other rank's plan.
class Alone {
 public:
  Alone();
  Alone(const Alone&) = delete;
  Alone& operator=(const Alone&) = delete;
  ~Alone();

  [[nodiscard]] static bool now();
};

/// Cuts [begin, end) into the tasks that workers take in turn. Not thread-safe.
class Partition {
 public:
  struct Span {
    Index begin, end;
  };

  Partition(Index begin, Index end, int workers, const ParforOptions& options);

  [[nodiscard]] std::optional<Span> next();

 private:
  Index next_, end_;
  Index workers_;
  Partitioner partitioner_;
  Index smallest_;
  Index size_ = 0;
  Index taken_ = 0;
};

/// Where a loop's workers get their tasks. Thread-safe.
class Dealer {
 public:
  Dealer() = default;
  Dealer(const Dealer&) = delete;
  Dealer& operator=(const Dealer&) = delete;
  virtual ~Dealer() = default;

  [[nodiscard]] virtual std::optional<Partition::Span> take(int worker) = 0;
  /// No more iterations start.
  virtual void stop() { set_stopped(true); }
  [[nodiscard]] bool stopped() const { return stopped_; }

  void count_done(Index iterations) { done_ += iterations; }
  /// The iterations that this process knows to have ended.
  [[nodiscard]] Index done() const { return done_; }

 protected:
  /// Returns the old value.
  bool set_stopped(bool stopped) { return stopped_.exchange(stopped); }
  Index reset_done() { return done_.exchange(0); }

 private:
  std::atomic<bool> stopped_{false};
  std::atomic<Index> done_{0};
};

struct LoopFailure {
  std::exception_ptr error;
  std::optional<Index> index;  ///< Unset if it was not a body that threw.
};

/// How many iterations this process runs at a time.
int worker_count(Index begin, Index end, const ParforOptions& options, std::size_t device_count);

/// Works until the dealer has no more, with the calling thread as one of the workers. Returns the
/// failure with the lowest index.
LoopFailure run_workers(Dealer& dealer, int workers, Partition::Span all,
                        const std::function<void(Index)>& body, Scheduler& scheduler);

/// @throws ArgumentError if the range is reversed or too long, or an option is out of range.
void check_loop(Index begin, Index end, const ParforOptions& options);

/// Runs each index once in this process. After a body throws no more start, and the exception with
/// the lowest index is rethrown.
void run_loop(Index begin, Index end, const std::function<void(Index)>& body,
              const ParforOptions& options, Scheduler& scheduler);

}  // namespace spillway::scheduler
