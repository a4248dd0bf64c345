#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>

#include "device/context.hpp"
#include "device/host.hpp"

namespace spillway::device {

/// A thread that runs queued work in order, so that the CPU is as asynchronous as a GPU.
class CpuStream final : public Stream {
 public:
  explicit CpuStream(DeviceContext& context) : Stream(context) {}

  /// If `work` throws, the stream has failed for good, and waits for later events throw.
  void enqueue(std::function<void()> work);
  /// For work that takes about so many `steps`, each one operation on one cell. If the stream is
  /// idle, brief work runs on this thread, since handing it over would take as long.
  void enqueue(std::function<void()> work, std::size_t steps);

  /// Every CPU stream calls `hook` before each piece of work, unless it is null. Tests use it to
  /// shake the timing, so all work is then handed over.
  static void set_before_work(void (*hook)());
  /// The same for the thread that queues a copy. If `hook` throws, the copy is refused as a GPU's
  /// driver would refuse it, and the stream stays sound.
  static void set_before_queueing_copy(void (*hook)());

  void copy(void* to, const void* from, std::size_t size_bytes) override;
  void zero(void* to, std::size_t size_bytes) override;
  [[nodiscard]] Event record() override;

 private:
  void start_timing() override;
  void stop_timing(Report report) override;
  void wait_for_other(const Event& event) override;
  bool poll(std::uint64_t position) override;
  void block_until(std::uint64_t position, Deadline deadline) override;
  void run(const std::function<void()>& work);

  std::mutex mutex_;
  std::mutex turn_;  ///< Held by the thread that runs work.
  std::condition_variable progressed_;
  std::uint64_t queued_ = 0;
  std::exception_ptr failure_;
  std::int64_t timing_start_ = 0;
  Worker worker_{"spillway-stream"};
};

/// The host's cores as a device, with memory of its own. Its kernels spread over the cores with
/// TBB, and call OpenBLAS on one thread each.
class CPUContext final : public DeviceContext {
 public:
  explicit CPUContext(DeviceId id);

  [[nodiscard]] std::size_t free_bytes() override { return available_host_bytes(); }
  [[nodiscard]] MemorySource& device_memory() override { return device_pages_; }
  [[nodiscard]] MemorySource& host_memory() override { return host_pages_; }

 private:
  HostPages device_pages_{64 *
                          mib};  ///< Reads and evictions need staging buffers after it is full.
  HostPages host_pages_;
};

}  // namespace spillway::device
