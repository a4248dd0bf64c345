#include "device/cuda/cuda_stream.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>
#include <utility>

#include "device/cuda/current_device.hpp"

namespace spillway::device {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t records_per_query = 16;

cudaStream_t create_stream() {
  cudaStream_t stream = nullptr;
  SPILLWAY_CHECK(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  return stream;
}

}  // namespace

CudaStream::CudaStream(DeviceContext& context, CUcontext native_context)
    : Stream(context),
      native_context_(native_context),
      stream_(create_stream()),
      handles_(stream_.get()) {}

CudaStream& CudaStream::sibling() {
  if (!sibling_) sibling_ = std::make_unique<CudaStream>(context(), native_context_);
  return *sibling_;
}

void CudaStream::copy(void* to, const void* from, std::size_t size_bytes) {
  const CurrentDevice current(native_context_);
  SPILLWAY_CHECK(cudaMemcpyAsync, to, from, size_bytes, cudaMemcpyDefault, native());
}

// Where a GPU can read pageable memory, a copy need not have read its source when it returns.
void CudaStream::copy_snapshot(void* to, const void* from, std::size_t size_bytes) {
  const auto* first = static_cast<const std::byte*>(from);
  std::list<Snapshot> kept;
  kept.push_back({{first, first + size_bytes}, 0});
  copy(to, kept.back().bytes.data(), size_bytes);
  const std::lock_guard lock(mutex_);
  kept.back().position = reached() + pending_.size() + 1;
  snapshots_.splice(snapshots_.end(), kept);
}

void CudaStream::zero(void* to, std::size_t size_bytes) {
  const CurrentDevice current(native_context_);
  SPILLWAY_CHECK(cudaMemsetAsync, to, 0, size_bytes, native());
}

Event CudaStream::record() {
  const CurrentDevice current(native_context_);
  const std::lock_guard lock(mutex_);
  // Catching up here keeps the pool small, and lets `Event::seen` say yes more often. But a query
  // takes half as long as a launch.
  if ((reached() + pending_.size()) % records_per_query == 0) {
    if (const std::unique_lock polling(polling_mutex_, std::try_to_lock); polling) catch_up();
  }
  if (spare_.empty()) {
    cudaEvent_t event = nullptr;
    SPILLWAY_CHECK(cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
    spare_.emplace_back(event);
  }
  SPILLWAY_CHECK(cudaEventRecord, spare_.back().get(), native());
  pending_.push_back(std::move(spare_.back()));
  spare_.pop_back();
  return {this, reached() + pending_.size()};
}

Event CudaStream::latest() {
  const std::lock_guard lock(mutex_);
  return {this, reached() + pending_.size()};
}

CudaStream::NativeEvent CudaStream::record_time() {
  const CurrentDevice current(native_context_);
  cudaEvent_t event = nullptr;
  SPILLWAY_CHECK(cudaEventCreate, &event);
  NativeEvent owner(event);
  SPILLWAY_CHECK(cudaEventRecord, event, native());
  return owner;
}

void CudaStream::start_timing() {
  if (!clock_) {
    clock_ = record_time();
    SPILLWAY_CHECK(cudaEventSynchronize, clock_.get());
    clock_time_ = Timeline::now();
  }
  timing_start_ = record_time();
}

std::int64_t CudaStream::advance_clock(NativeEvent event) {
  float milliseconds = 0;
  SPILLWAY_CHECK(cudaEventElapsedTime, &milliseconds, clock_.get(), event.get());
  clock_ = std::move(event);
  return clock_time_ += std::llround(1e6 * milliseconds);
}

void CudaStream::stop_timing(Report report) {
  const std::lock_guard lock(mutex_);
  timings_.push_back({std::move(timing_start_), record_time(), std::move(report),
                      reached() + pending_.size() + 1});
}

void CudaStream::wait_for_other(const Event& event) {
  auto& other = static_cast<CudaStream&>(*event.stream);
  const CurrentDevice current(native_context_);
  const std::lock_guard lock(other.mutex_);
  if (event.seen()) return;
  const NativeEvent& awaited = other.pending_[event.position - other.reached() - 1];
  SPILLWAY_CHECK(cudaStreamWaitEvent, native(), awaited.get(), cudaEventWaitDefault);
}

bool CudaStream::poll(std::uint64_t position) {
  const CurrentDevice current(native_context_);
  const std::lock_guard lock(mutex_);
  return position <= reached() || advance_to(position);
}

bool CudaStream::advance_to(std::uint64_t position) {
  const cudaError_t status = cudaEventQuery(pending_[position - reached() - 1].get());
  if (status == cudaErrorNotReady) return false;
  check(status, "cudaEventQuery");
  for (; !timings_.empty() && timings_.front().position <= position; timings_.pop_front()) {
    Timing& timing = timings_.front();
    const std::int64_t start = advance_clock(std::move(timing.start));
    timing.report(start, advance_clock(std::move(timing.stop)));
  }
  while (!snapshots_.empty() && snapshots_.front().position <= position) snapshots_.pop_front();
  for (std::uint64_t done = reached(); done < position; ++done) {
    spare_.push_back(std::move(pending_.front()));
    pending_.pop_front();
  }
  set_reached(position);
  return true;
}

void CudaStream::catch_up() {
  for (std::size_t ahead = pending_.size(); ahead > 0 && !advance_to(reached() + ahead);)
    ahead /= 4;
}

void CudaStream::block_until(std::uint64_t position, Deadline deadline) {
  const auto start = std::chrono::steady_clock::now();
  while (position > reached()) {
    // One waiter asks the driver for all. More would only keep its lock from those with work.
    std::unique_lock polling(polling_mutex_, std::try_to_lock);
    if (polling) {
      const CurrentDevice current(native_context_);
      const std::lock_guard lock(mutex_);
      if (position > reached() && !advance_to(position) && position > reached() + 1) {
        advance_to(reached() + 1);
      }
    }
    const auto now = std::chrono::steady_clock::now();
    if (deadline && now > *deadline) return;
    while (position > reached() && std::chrono::steady_clock::now() - now < 2us) {
      std::this_thread::yield();
    }
    // A sleep overshoots by about 100 us, so only waits long enough not to notice take one.
    if (position > reached() && now - start > 20ms) {
      polling = {};
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>((now - start) / 512, 1ms));
    }
  }
}

}  // namespace spillway::device
