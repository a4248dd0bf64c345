#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <thread>

#include "device/buffer.hpp"
#include "device/stream.hpp"
#include "scheduler/memory/spill_file.hpp"

namespace spillway::scheduler {

/// Pinned buffers through which ordinary host memory and the disk reach the devices at the link's
/// speed. They are made as needed, up to a fixed number, outside the budgets. Thread-safe.
class Staging {
 public:
  static constexpr std::size_t buffer_bytes = SpillFile::chunk_bytes;

  using Fill = std::function<void(std::span<std::byte>)>;
  using Drain = std::function<void(std::span<const std::byte>)>;

  Staging(device::MemorySource& source, std::size_t most_buffers)
      : source_(&source), unmade_(most_buffers) {}

  /// Has `fill` write up to `buffer_bytes`, and queues their copy to `to` without waiting for it.
  void upload(device::Stream& stream, device::Nanoseconds* time, std::byte* to,
              std::size_t size_bytes, const Fill& fill);
  /// Copies up to `buffer_bytes` from a device, waits, and shows them to `drain`.
  void download(device::Stream& stream, device::Nanoseconds* time, const std::byte* from,
                std::size_t size_bytes, const Drain& drain);
  /// Lends a buffer for work on the host.
  void borrow(std::size_t size_bytes, const Fill& use);

 private:
  struct Buffer {
    device::Storage storage;
    device::Event idle;
    std::thread::id user;
  };
  class Loan;

  device::MemorySource* source_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::deque<Buffer> free_;
  std::size_t unmade_;
};

}  // namespace spillway::scheduler
