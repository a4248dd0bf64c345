#include "device/deferred.hpp"

#include <tuple>
#include <utility>

#include "device/failure.hpp"
#include "device/heap_reserve.hpp"

namespace spillway::device {

void Deferred::queue() {
  if (is_queued()) return;
  std::call_once(once_, [this] {
    const HeapReserve::Access reserve;
    failure_ = failure_in([this] { end_ = enqueue_(); });
    if (failure_) std::ignore = failure_in([this] { end_ = stream_->record(); });
    enqueue_ = nullptr;
    is_queued_.store(true, std::memory_order_release);
  });
}

Event Backlog::add(Worker& thread, Stream& stream, Deferred::Enqueue enqueue) {
  auto work = std::make_shared<Deferred>(stream, std::move(enqueue));
  const std::lock_guard lock(mutex_);
  if (!is_posted_) {
    thread.post([this] {
      {
        const std::lock_guard held(mutex_);
        is_posted_ = false;
      }
      drain();
    });
    is_posted_ = true;
  }
  waiting_.push_back(work);
  return {.deferred = std::move(work)};
}

// Work stays on the list until it is queued, so that a second caller waits for it too.
void Backlog::drain() {
  std::unique_lock lock(mutex_);
  for (const std::size_t last = drained_ + waiting_.size(); drained_ < last;) {
    const std::shared_ptr<Deferred> work = waiting_.front();
    lock.unlock();
    work->queue();
    lock.lock();
    if (waiting_.empty() || waiting_.front() != work) continue;
    waiting_.pop_front();
    ++drained_;
  }
}

}  // namespace spillway::device
