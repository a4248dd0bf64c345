#include "scheduler/loop.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <spillway/errors.hpp>
#include <thread>
#include <vector>

#include "device/context.hpp"
#include "device/sizes.hpp"

namespace spillway::scheduler {
namespace {

constexpr int most_workers = 1024;
constexpr std::size_t most_default_workers = 32;

thread_local Home home;

class Loop {
 public:
  Loop(Partition partition, Index begin, const std::function<void(Index)>& body,
       std::size_t device_count)
      : partition_(partition), begin_(begin), body_(&body), device_count_(device_count) {}

  void work(int worker) {
    while (const auto span = take()) {
      for (Index i = span->begin; i < span->end && !stopped_; ++i) run(i, worker);
    }
    home = {};
  }

  void stop() { stopped_ = true; }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::optional<Partition::Span> take() {
    const std::lock_guard lock(mutex_);
    return stopped_ ? std::nullopt : partition_.next();
  }

  void run(Index i, int worker) {
    home = {static_cast<std::size_t>(i - begin_) % device_count_, worker % device::lane_count};
    try {
      (*body_)(i);
    } catch (...) {
      stop();
      const std::lock_guard lock(mutex_);
      if (error_ && error_index_ < i) return;
      error_ = std::current_exception();
      error_index_ = i;
    }
  }

  std::mutex mutex_;
  Partition partition_;
  Index begin_;
  const std::function<void(Index)>* body_;
  std::size_t device_count_;
  std::atomic<bool> stopped_{false};
  std::exception_ptr error_;
  Index error_index_ = 0;
};

}  // namespace

Home current_home() { return home; }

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
  if (options.task_size && *options.task_size < 1) {
    throw ArgumentError{
        fmt::format("parfor: task_size is {}; it must be at least 1", *options.task_size)};
  }
}

void run_loop(Index begin, Index end, const std::function<void(Index)>& body,
              const ParforOptions& options, std::size_t device_count) {
  const auto by_default = std::min(device_count * device::lane_count, most_default_workers);
  const auto workers = static_cast<int>(
      std::min<Index>(options.workers.value_or(static_cast<int>(by_default)), end - begin));
  Loop loop(Partition(begin, end, workers, options), begin, body, device_count);
  {
    std::vector<std::jthread> threads;
    try {
      for (int worker = 1; worker < workers; ++worker) {
        threads.emplace_back([&loop, worker] { loop.work(worker); });
      }
    } catch (const std::system_error& error) {
      loop.stop();
      throw Error{fmt::format("parfor: cannot start {} workers: {}", workers, error.what())};
    }
    loop.work(0);
  }
  loop.rethrow();
}

}  // namespace spillway::scheduler
