// Many tasks of one device as one. The scheduler queues, reserves and retires a run once, and what
// its jobs pass to each other lies in its scratch. The jobs become tasks of their own only when the
// run cannot be given all its memory together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "device/kernel.hpp"

namespace spillway::scheduler {

struct Task;

/// It names no blocks, so it can be used again.
struct Run {
  static constexpr std::size_t most_verdicts = 2048;

  /// What would be a block if the jobs were tasks.
  struct Value {
    enum class Lies : std::uint8_t { in_input, in_output, in_scratch };

    Lies lies = Lies::in_scratch;
    std::size_t at = 0;  ///< Which of the task's inputs or outputs, or an offset in its scratch.
    std::size_t size_bytes = 0;
    bool is_temporary = true;   ///< Otherwise it is that input or that output.
    std::uint64_t sources = 0;  ///< As in `Task::Output`.
  };
  struct Job {
    device::Call call;    ///< Without its parameters.
    int parameters = -1;  ///< Among `Task::run_parameters`.
    std::uint32_t first_operand = 0, inputs = 0, outputs = 0;
    std::size_t scratch_offset = 0;  ///< Each launch uses the same room again.
    bool in_place = false;
    std::uint64_t step = 0;
    // Unset if they are the run's own.
    std::uint64_t sweep = 0;
    device::LabelText label{};
    /// Its place among the run's, if it gives one. No other job then reads its outputs.
    std::optional<std::uint32_t> verdict{};
  };
  /// Jobs for one launch.
  using Batch = std::vector<std::uint32_t>;

  /// The values of a job's inputs, and then of its outputs.
  [[nodiscard]] std::span<const std::uint32_t> operands_of(const Job& job) const {
    return std::span(operands).subspan(job.first_operand, job.inputs + job.outputs);
  }
  [[nodiscard]] const device::Kernel& kernel_of(const Batch& batch) const {
    return *jobs[batch.front()].call.kernel;
  }

  std::vector<Value> values;
  std::vector<std::uint32_t> operands;
  std::vector<Job> jobs;       ///< In the order that they would have as tasks.
  std::vector<Batch> batches;  ///< In the order of their launches.
  std::size_t scratch_bytes = 0;
  std::uint32_t verdicts = 0;
  std::size_t written_bytes = 0;  ///< As the jobs would count them.
};

/// The problems of one of a run's batches. `whole` has the addresses of the task's blocks.
[[nodiscard]] std::vector<device::Launch> bind_batch(const Task& task, const Run::Batch& batch,
                                                     const device::Launch& whole);

}  // namespace spillway::scheduler
