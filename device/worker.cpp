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

ThreadId this_thread_id() {
  static std::atomic<std::uint64_t> threads{0};
  thread_local const auto id = static_cast<ThreadId>(++threads);
  return id;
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

std::size_t call_first_free(const std::vector<Worker*>& workers,
                            const std::function<std::size_t(std::size_t place)>& job) {
  for (std::size_t place = 0; place < workers.size(); ++place) {
    if (workers[place]->is_current()) return job(place);
  }
  struct Offer {
    std::atomic_flag taken;
    std::packaged_task<std::size_t(std::size_t)> task;
  };
  const auto offer = std::make_shared<Offer>();
  offer->task = decltype(Offer::task)(std::cref(job));
  auto result = offer->task.get_future();
  for (std::size_t place = 0; place < workers.size(); ++place) {
    try {
      workers[place]->post([offer, place] {
        if (!offer->taken.test_and_set()) offer->task(place);
      });
    } catch (const std::bad_alloc&) {
      if (place == 0) throw;
      break;  // One of the others will run it.
    }
  }
  return result.get();
}

}  // namespace spillway::device
