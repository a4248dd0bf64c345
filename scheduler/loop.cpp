#include "scheduler/loop.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <mutex>
#include <spillway/errors.hpp>
#include <thread>

#include "device/context.hpp"
#include "device/host.hpp"
#include "device/sizes.hpp"
#include "scheduler/progress_bar.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {
namespace {

constexpr int most_workers = 1024;
constexpr int most_planning_workers = 8;
constexpr std::size_t most_default_workers = 32;

thread_local Home own_home;
thread_local int alone_depth = 0;

class LocalDealer final : public Dealer {
 public:
  explicit LocalDealer(Partition partition) : partition_(partition) {}

  std::optional<Partition::Span> take(int /*worker*/) override {
    const std::lock_guard lock(mutex_);
    return partition_.next();
  }

 private:
  std::mutex mutex_;
  Partition partition_;
};

class Loop {
 public:
  Loop(Dealer& dealer, int workers, Partition::Span all, const std::function<void(Index)>& body,
       Scheduler& scheduler)
      : dealer_(&dealer), workers_(workers), all_(all), body_(&body), scheduler_(&scheduler) {}

  /// Each worker starts two more, since that takes as long as several small iterations.
  void start(int worker) {
    std::array<std::jthread, 2> threads;
    try {
      for (int next = 2 * worker + 1; next <= 2 * worker + 2 && next < workers_; ++next) {
        threads.at(next % 2) = std::jthread([this, next] {
          pthread_setname_np(pthread_self(), "spillway-parfor");
          start(next);
        });
      }
    } catch (const std::system_error& error) {
      const device::HeapReserve::Access reserve;
      const OutOfMemory cause{
          fmt::format("parfor: cannot start {} workers: {}", workers_, error.what())};
      fail({std::make_exception_ptr(cause), std::nullopt});
    } catch (const std::bad_alloc&) {
      fail({std::current_exception(), std::nullopt});
    }
    work(worker);
  }

  [[nodiscard]] const LoopFailure& failure() const { return failure_; }

 private:
  void work(int worker) {
    Bundler bundler(*scheduler_, worker, workers_, all_.end - all_.begin);
    std::optional<Index> running;
    try {
      while (const auto span = dealer_->stopped() ? std::nullopt : dealer_->take(worker)) {
        for (Index i = span->begin; i < span->end && !dealer_->stopped(); ++i) {
          own_home = {static_cast<std::size_t>(i - all_.begin) % scheduler_->device_count(),
                      worker % device::lane_count, true};
          running = i;
          (*body_)(i);
          running.reset();
          bundler.end_iteration();
          dealer_->count_done(1);
        }
      }
    } catch (...) {
      fail({std::current_exception(), running});
    }
    own_home = {};
  }

  void fail(const LoopFailure& failure) {
    dealer_->stop();
    const std::lock_guard lock(mutex_);
    const bool earlier = failure.index && (!failure_.index || failure.index < failure_.index);
    if (!failure_.error || earlier) failure_ = failure;
  }

  Dealer* dealer_;
  int workers_;
  Partition::Span all_;
  const std::function<void(Index)>* body_;
  Scheduler* scheduler_;
  std::mutex mutex_;
  LoopFailure failure_;
};

}  // namespace

Home current_home() { return own_home; }

Alone::Alone() { ++alone_depth; }
Alone::~Alone() { --alone_depth; }
bool Alone::now() { return alone_depth > 0; }

Partition::Partition(Index begin, Index end, int workers, const ParforOptions& options)
    : next_(begin),
      end_(end),
      workers_(workers),
      partitioner_(options.partitioner),
      smallest_(options.task_size.value_or(1)) {}

std::optional<Partition::Span> Partition::next() {
  const Index remaining = end_ - next_;
  if (remaining == 0) return std::nullopt;
  if (partitioner_ == Partitioner::fixed) {
    size_ = smallest_;
  } else if (partitioner_ == Partitioner::even) {
    size_ = device::ceil_div(remaining, workers_ - taken_);
  } else if (taken_ % workers_ == 0) {
    size_ = std::max(smallest_, device::ceil_div(remaining, 2 * workers_));
  }
  ++taken_;
  const Span span{next_, next_ + std::min(size_, remaining)};
  next_ = span.end;
  return span;
}

void check_loop(Index begin, Index end, const ParforOptions& options) {
  Index count = 0;
  if (end < begin || __builtin_sub_overflow(end, begin, &count)) {
    throw ArgumentError{fmt::format("parfor: the range [{}, {}) is {}", begin, end,
                                    end < begin ? "reversed" : "too long")};
  }
  if (options.workers && (*options.workers < 1 || *options.workers > most_workers)) {
    throw ArgumentError{fmt::format("parfor: workers is {}; valid values are 1 to {}",
                                    *options.workers, most_workers)};
  }
  if (options.partitioner != Partitioner::factoring && options.partitioner != Partitioner::fixed &&
      options.partitioner != Partitioner::even) {
    throw ArgumentError{"parfor: the partitioner must be factoring, fixed or even"};
  }
  if (options.task_size && *options.task_size < 1) {
    throw ArgumentError{
        fmt::format("parfor: task_size is {}; it must be at least 1", *options.task_size)};
  }
}

int worker_count(Index begin, Index end, const ParforOptions& options, std::size_t device_count) {
  // Small iterations take the host longer than they take a device, but a thread is slow to start.
  const auto planners =
      std::min<Index>({device::host_thread_count() / 2, (end - begin) / 32, most_planning_workers});
  const auto by_default =
      std::clamp<std::size_t>(device_count * device::lane_count, planners, most_default_workers);
  return static_cast<int>(
      std::min<Index>(options.workers.value_or(static_cast<int>(by_default)), end - begin));
}

LoopFailure run_workers(Dealer& dealer, int workers, Partition::Span all,
                        const std::function<void(Index)>& body, Scheduler& scheduler) {
  Loop loop(dealer, workers, all, body, scheduler);
  loop.start(0);
  return loop.failure();
}

void run_loop(Index begin, Index end, const std::function<void(Index)>& body,
              const ParforOptions& options, Scheduler& scheduler) {
  const int workers = worker_count(begin, end, options, scheduler.device_count());
  LocalDealer dealer(Partition(begin, end, workers, options));
  const ProgressBar bar(options.progress, dealer, end - begin);
  const LoopFailure failure = run_workers(dealer, workers, {begin, end}, body, scheduler);
  if (failure.error) std::rethrow_exception(failure.error);
}

}  // namespace spillway::scheduler
