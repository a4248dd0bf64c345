#include "device/cpu/cpu_context.hpp"

#include <fmt/format.h>

#include <cstring>
#include <spillway/errors.hpp>
#include <tuple>
#include <utility>

namespace spillway::device {

namespace {
constexpr std::size_t most_brief_bytes = 16 * kib;

std::atomic<void (*)()> before_work{nullptr};
std::atomic<void (*)()> before_queueing_copy{nullptr};
}  // namespace

void CpuStream::set_before_work(void (*hook)()) { before_work = hook; }

void CpuStream::set_before_queueing_copy(void (*hook)()) { before_queueing_copy = hook; }

void CpuStream::enqueue(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  worker_.post([this, work = std::move(work)] {
    const std::lock_guard turn(turn_);
    run(work);
  });
  ++queued_;
}

void CpuStream::enqueue(std::function<void()> work, std::size_t steps) {
  // With few cores, none is spare for this thread to get ahead on meanwhile.
  const std::size_t most_brief_steps = has_few_cores() ? 1 << 21 : 1 << 17;
  std::unique_lock turn(turn_, std::defer_lock);
  if (steps <= most_brief_steps && before_work.load() == nullptr) {
    const std::lock_guard lock(mutex_);
    if (queued_ == reached() && turn.try_lock()) ++queued_;
  }
  turn.owns_lock() ? run(work) : enqueue(std::move(work));
}

void CpuStream::run(const std::function<void()>& work) {
  if (failure_) return;  // It is written only in a turn.
  std::exception_ptr failure;
  try {
    if (const auto hook = before_work.load()) hook();
    work();
  } catch (const std::exception& error) {
    failure = std::make_exception_ptr(DeviceError{fmt::format("CPU stream: {}", error.what())});
  }
  const std::lock_guard lock(mutex_);
  if (failure) {
    failure_ = failure;
  } else {
    set_reached(reached() + 1);
  }
  progressed_.notify_all();
}

void CpuStream::copy(void* to, const void* from, std::size_t size_bytes) {
  if (const auto hook = before_queueing_copy.load()) hook();
  // Callers may hold a lock, and a larger copy should go on beside their other work.
  if (size_bytes > most_brief_bytes) return enqueue([=] { std::memcpy(to, from, size_bytes); });
  enqueue([=] { std::memcpy(to, from, size_bytes); }, size_bytes);
}

void CpuStream::zero(void* to, std::size_t size_bytes) {
  enqueue([=] { std::memset(to, 0, size_bytes); });
}

Event CpuStream::record() {
  const std::lock_guard lock(mutex_);
  return {this, queued_};
}

void CpuStream::start_timing() {
  enqueue([this] { timing_start_ = Timeline::now(); });
}

void CpuStream::stop_timing(Report report) {
  enqueue([this, report = std::move(report)] { report(timing_start_, Timeline::now()); });
}

void CpuStream::wait_for_other(const Event& event) {
  enqueue([event] { event.synchronize(); });
}

bool CpuStream::poll(std::uint64_t position) {
  const std::lock_guard lock(mutex_);
  if (position > reached() && failure_) std::rethrow_exception(failure_);
  return position <= reached();
}

void CpuStream::block_until(std::uint64_t position, Deadline deadline) {
  std::unique_lock lock(mutex_);
  const auto is_over = [&] { return position <= reached() || failure_; };
  if (deadline && !progressed_.wait_until(lock, *deadline, is_over)) return;
  progressed_.wait(lock, is_over);
  if (position > reached()) std::rethrow_exception(failure_);
}

// A loop of small operations would spend a tenth of its time waking the first device's thread.
// But on two cores a thread that never sleeps may stay on the one that its helper from TBB has.
CPUContext::CPUContext(DeviceId id)
    : DeviceContext(
          id, std::chrono::microseconds(to_index(id) == 0 && host_thread_count() > 2 ? 100 : 0)) {
  const int threads = host_thread_count();
  set_properties({.kind = DeviceKind::cpu,
                  .name = fmt::format("cpu ({} thread{})", threads, threads == 1 ? "" : "s"),
                  .processors = threads});
  // Work that allocates gives the thread its arena of `malloc`'s while there is room for one.
  std::ignore = thread().call([] { return available_host_bytes(); });
  for (std::size_t i = 0; i < stream_count; ++i)
    streams().push_back(std::make_unique<CpuStream>(*this));
}

}  // namespace spillway::device
