#include "device/worker.hpp"

#include <pthread.h>

#include <utility>

namespace spillway::device {
namespace {
thread_local const Worker* current_worker = nullptr;
}

Worker::Worker(std::string name, std::chrono::microseconds spin)
    : name_(std::move(name)), spin_(spin) {}

Worker::~Worker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    has_news_ = true;
  }
  posted_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Worker::post(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
    jobs_.push_back(std::move(job));
  }
  has_news_ = true;
  posted_.notify_one();
}

bool Worker::is_current() const { return current_worker == this; }

void Worker::run() {
  current_worker = this;
  pthread_setname_np(pthread_self(), name_.substr(0, 15).c_str());
  std::deque<std::function<void()>> taken;
  for (;;) {
    const auto bedtime = std::chrono::steady_clock::now() + spin_;
    while (!has_news_ && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
    {
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
      if (jobs_.empty()) return;
      taken.swap(jobs_);
      has_news_ = stopping_;
    }
    for (; !taken.empty(); taken.pop_front()) taken.front()();
  }
}

}  // namespace spillway::device
