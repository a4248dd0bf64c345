#pragma once

#include <cstddef>

namespace spillway::device {

/// Where whole allocations come from. Both calls are slow and may wait for the device, so
/// everything short-lived goes through a `SlabAllocator`.
class MemorySource {
 public:
  MemorySource() = default;
  MemorySource(const MemorySource&) = delete;
  MemorySource& operator=(const MemorySource&) = delete;
  virtual ~MemorySource() = default;

  /// Null when the memory is not there. @throws DeviceError for any other failure.
  [[nodiscard]] virtual std::byte* acquire(std::size_t size_bytes) = 0;
  virtual void release(std::byte* data, std::size_t size_bytes) noexcept = 0;
};

}  // namespace spillway::device
