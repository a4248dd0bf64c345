#include "device/worker.hpp"

#include <fmt/format.h>
#include <pthread.h>

#include <spillway/errors.hpp>
#include <system_error>
#include <utility>

#include "device/heap_reserve.hpp"

namespace spillway::device {
namespace {
thread_local const Worker* current_worker = nullptr;
}

Worker::Worker(std::string name, std::chrono::microseconds spin)
    : name_(std::move(name)), spin_(spin) {
  try {
    thread_ = std::thread([this] { run(); });
  } catch (const std::system_error& error) {
    throw OutOfMemory{
        fmt::format("cannot start the thread {}: {}. Raise ulimit -v or ulimit -u, or lower split",
                    name_, error.what())};
  }
}

Worker::~Worker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    has_news_ = true;
  }
  posted_.notify_one();
  thread_.join();
}

void Worker::post(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  has_news_ = true;
  posted_.notify_one();
}

bool Worker::is_current() const { return current_worker == this; }

// It allocates nothing while idle: a thread's first `malloc` takes 64 MiB of address space.
void Worker::run() {
  const HeapReserve::Access reserve;
  current_worker = this;
  pthread_setname_np(pthread_self(), name_.substr(0, 15).c_str());
  std::vector<std::function<void()>> taken;
  for (;;) {
    {
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
      if (jobs_.empty()) return;
      taken.swap(jobs_);
      has_news_ = stopping_;
    }
    for (std::function<void()>& job : taken) std::exchange(job, nullptr)();
    taken.clear();
    const auto bedtime = std::chrono::steady_clock::now() + spin_;
    while (!has_news_ && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
  }
}

}  // namespace spillway::device
