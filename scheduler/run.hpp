// Many like jobs as one task. The scheduler queues, reserves and retires a run once, and its jobs
// become tasks of their own only when they cannot all be given their memory together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "device/kernel.hpp"

namespace spillway::scheduler {

/// Calls of one kernel that do not depend on each other. It names no blocks, so it can be reused.
struct Run {
  /// Where a job writes: all of one of the task's outputs, or a part that it shares with others.
  struct Target {
    std::uint32_t output = 0;
    std::size_t offset_bytes = 0, size_bytes = 0;
  };

  std::vector<device::Call> jobs;
  std::vector<std::uint32_t> inputs;   ///< Job by job: positions among the task's inputs.
  std::vector<Target> targets;         ///< Job by job.
  std::vector<std::uint64_t> sources;  ///< For each of a job's targets, as in `Task::Output`.
  std::size_t shared_outputs = 0;      ///< How many of the task's outputs several jobs write.

  [[nodiscard]] std::size_t inputs_per_job() const { return inputs.size() / jobs.size(); }
  [[nodiscard]] std::size_t scratch_bytes() const;

  /// Queues the jobs. `whole` has the addresses of the task's blocks, and its parameters.
  void launch(device::Stream& stream, const device::Launch& whole) const;
};

}  // namespace spillway::scheduler
