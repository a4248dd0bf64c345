#pragma once

#include <cuda_runtime_api.h>

#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "device/context.hpp"
#include "device/cuda/library_handles.hpp"
#include "device/cuda/owner.hpp"
#include "device/stream.hpp"

namespace spillway::device {

/// A non-blocking CUDA stream. Its timeline is a queue of pooled CUDA events, which are polled
/// because callbacks never fire after a device fault.
class CudaStream final : public Stream {
 public:
  /// Made and destroyed on the device's thread.
  CudaStream(DeviceContext& context, CUcontext native_context);

  [[nodiscard]] cudaStream_t native() const { return stream_.get(); }
  [[nodiscard]] CUcontext native_context() const { return native_context_; }
  [[nodiscard]] LibraryHandles& handles() { return handles_; }
  /// A second stream, made on first use, for a kernel with two parts that each leave the card
  /// mostly idle. Before the launch returns, this one must have been told to wait for it. Only the
  /// device's thread may use it.
  [[nodiscard]] CudaStream& sibling();

  void copy(void* to, const void* from, std::size_t size_bytes) override;
  /// A copy from host memory that may change or die as soon as this returns.
  void copy_snapshot(void* to, const void* from, std::size_t size_bytes);
  void zero(void* to, std::size_t size_bytes) override;
  [[nodiscard]] Event record() override;
  [[nodiscard]] Event latest() override;

 private:
  using NativeEvent = Owner<cudaEvent_t, cudaEventDestroy>;

  struct Timing {
    NativeEvent start, stop;
    Report report;
    std::uint64_t position;  ///< The first that comes after `stop`.
  };

  struct Snapshot {
    std::vector<std::byte> bytes;
    std::uint64_t position;  ///< The first that comes after its copy.
  };

  NativeEvent record_time();
  void start_timing() override;
  void stop_timing(Report report) override;
  void wait_for_other(const Event& event) override;
  bool poll(std::uint64_t position) override;
  void block_until(std::uint64_t position, Deadline deadline) override;
  bool advance_to(std::uint64_t position);
  std::int64_t advance_clock(NativeEvent event);
  void catch_up();

  CUcontext native_context_;
  Owner<cudaStream_t, cudaStreamDestroy> stream_;
  LibraryHandles handles_;
  std::unique_ptr<CudaStream> sibling_;
  std::mutex mutex_;
  std::mutex polling_mutex_;         ///< Only ever tried, never waited for.
  std::deque<NativeEvent> pending_;  ///< For the positions after `reached()`, in order.
  std::vector<NativeEvent> spare_;
  std::list<Snapshot> snapshots_;
  NativeEvent timing_start_;
  std::deque<Timing> timings_;
  /// The last timed event that has happened, and when. CUDA's intervals are floats, so each is
  /// measured from here and not from the first.
  NativeEvent clock_;
  std::int64_t clock_time_ = 0;
};

[[nodiscard]] inline CUcontext native_context_of(DeviceContext& gpu) {
  return static_cast<CudaStream&>(gpu.upload_stream()).native_context();
}

}  // namespace spillway::device
