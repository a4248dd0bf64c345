// The host's own resources.
#pragma once

#include <cstddef>

#include "device/memory_source.hpp"

namespace spillway::device {

/// Pages from the operating system, huge ones where it offers them.
class HostPages final : public MemorySource {
 public:
  [[nodiscard]] std::byte* acquire(std::size_t size_bytes) override;
  void release(std::byte* data, std::size_t size_bytes) noexcept override;
};

/// Takes the page faults of fresh memory on all cores, with huge pages where it can. It may
/// overwrite any of the bytes.
void touch_pages(std::byte* data, std::size_t size_bytes);

/// RAM that this process could still take, within the limits of its control groups.
std::size_t available_host_bytes();

/// The cores that this process may run on.
int host_thread_count();

}  // namespace spillway::device
