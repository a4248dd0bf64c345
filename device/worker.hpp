#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <future>
#include <mutex>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

namespace spillway::device {

/// Unlike a `std::thread::id`, it is never that of a thread that has ended. None is `ThreadId{}`.
enum class ThreadId : std::uint64_t {};

[[nodiscard]] ThreadId this_thread_id();

/// A thread that runs jobs in the order they were posted. Its destructor runs those that are left.
/// It starts at once, since whoever posts a job often could not cope with a failure to start.
class Worker {
 public:
  /// After a job it watches for the next for `spin` before it sleeps, as waking costs latency.
  /// @throws OutOfMemory if the system starts no more threads.
  explicit Worker(std::string name, std::chrono::microseconds spin = {});
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// `job` must not throw. It may draw on the `HeapReserve`.
  void post(std::function<void()> job);

  /// Runs `job` on the thread and waits for its result or its exception.
  template <class Job>
  std::invoke_result_t<Job> call(Job job) {
    if (is_current()) return job();
    const auto task = std::make_shared<std::packaged_task<std::invoke_result_t<Job>()>>(job);
    auto result = task->get_future();
    post([task] { (*task)(); });
    return result.get();
  }

  [[nodiscard]] bool is_current() const;

 private:
  void run();

  std::string name_;
  std::chrono::microseconds spin_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<std::function<void()>> jobs_;
  std::atomic<bool> has_news_{false};
  bool stopping_ = false;
  std::thread thread_;
};

/// Runs `job(place)` once, on whichever of some workers is free first, and waits as `call` does.
std::size_t call_first_free(const std::vector<Worker*>& workers,
                            const std::function<std::size_t(std::size_t place)>& job);

}  // namespace spillway::device
