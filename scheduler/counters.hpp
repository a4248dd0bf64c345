#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "device/slab_allocator.hpp"

namespace spillway::scheduler {

struct Flow {
  std::uint64_t bytes = 0;
  std::int64_t nanoseconds = 0;  ///< Measured only if the scheduler is timed.
};

struct TierCounters {
  std::size_t budget_bytes = 0;
  device::AllocatorStats allocator;
  std::uint64_t tasks = 0;
  std::uint64_t evictions = 0;
  std::uint64_t bytes_evicted_to_peers = 0;
  /// For a device: from the host, to the host and from other devices. For the disk: its writes and
  /// reads.
  Flow in, out, from_peers;
};

struct KernelCounters {
  std::uint64_t tasks = 0;
  std::int64_t nanoseconds = 0;
};

/// What a scheduler has done since it started, or since its counters were reset.
struct Counters {
  std::vector<TierCounters> devices;
  TierCounters host, disk;
  std::map<std::string, KernelCounters> kernels;  ///< Empty unless the scheduler is timed.
};

}  // namespace spillway::scheduler
