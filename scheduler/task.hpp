#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "device/kernel.hpp"
#include "scheduler/block.hpp"
#include "scheduler/run.hpp"

namespace spillway::scheduler {

/// A result that is far larger than its inputs is spread like any new matrix.
constexpr bool can_lead(std::size_t input_bytes, std::size_t output_bytes) {
  return 4 * input_bytes >= output_bytes;
}

/// The largest sharded input, if it can lead.
inline const Block* leader_among(const std::vector<BlockPtr>& inputs, std::size_t output_bytes) {
  const Block* largest = nullptr;
  for (const BlockPtr& input : inputs) {
    if (input->sharded && (largest == nullptr || input->size_bytes > largest->size_bytes)) {
      largest = input.get();
    }
  }
  return largest != nullptr && can_lead(largest->size_bytes, output_bytes) ? largest : nullptr;
}

/// One call of a kernel on blocks. Its order among others follows from the blocks alone.
struct Task {
  struct Output {
    BlockPtr block;
    /// Bit i: it is computed from input i, and so shares that input's failure. Inputs past the
    /// 64th count as the 64th. The kernel must tolerate any bytes in place of a failed input.
    std::uint64_t sources = ~std::uint64_t{0};
  };

  device::Call call;  ///< With no kernel, the task only brings its inputs to the device.
  std::vector<BlockPtr> inputs;
  std::vector<Output> outputs;
  /// The first output takes over the buffer of the last input, which nothing else may refer to.
  bool in_place = false;
  /// The first output starts with the bytes of the last input. The task runs in place if nothing
  /// else refers to that input by then, and on a copy otherwise.
  bool updates = false;
  /// If it is set, `call` has the first job's kernel, and the scratch of all.
  std::shared_ptr<const Run> run;
  std::shared_ptr<const std::vector<device::Parameters>> run_parameters;
  /// It has no kernel, and all ranks submit it. Its output has an equal share from each, which
  /// starts with that rank's input, if it has one.
  bool gathers_from_ranks = false;

  /// Which of an operation's shards this is. Its number gives its device, as `Sites` says, unless
  /// it follows a large input. A task that is no shard runs on its thread's home device.
  std::optional<std::size_t> shard;
  bool follows_inputs = true;
  bool follows_first_input = false;  ///< However small that is.
  bool is_halo_cut = false;          ///< Another device waits for its output.
  /// For kernels too narrow to fill a device: each device's shards take turns on two streams.
  bool alternates_streams = false;
  /// It assembles an operand that is larger than a block, for a kernel that takes it whole.
  bool makes_whole_operand = false;

  /// The input whose rank and device it goes to, if there is one.
  [[nodiscard]] const Block* leader() const {
    if (in_place || updates) return inputs.back().get();
    if (follows_first_input) return inputs.front().get();
    if (!follows_inputs) return nullptr;
    return leader_among(inputs, outputs.empty() ? 0 : outputs[0].block->size_bytes);
  }

  /// The tasks that it stands for. It takes as many serial numbers and places in the window.
  [[nodiscard]] std::size_t weight() const { return run ? run->jobs.size() : 1; }

  /// Its scratch, if that must lie beside the scratch of like tasks in one launch.
  [[nodiscard]] std::size_t batched_scratch_bytes() const {
    return call.kernel && call.kernel->batch_limit() > 1 ? call.scratch_bytes : 0;
  }

  // The scheduler's own.
  device::LabelText label;
  std::uint64_t serial = 0;
  std::uint64_t generation = 0;  ///< Which call of `Scheduler::wait` is the first to wait for it.
  std::uint64_t sweep = 0;       ///< The steps of one sweep are independent of each other.
  std::uint64_t step = 0;        ///< 0 for a task that is in no step.
  bool ordered = false;  ///< `run_resident_steps_first` has placed it, and must not move it again.
  bool has_noted_uses = true;  ///< See `Dispatcher::note_uses_of_runs`.
  bool had_last_try = false;
  bool reads_replicas = false;
  bool needs_compaction = false;
  bool has_starved = false;  ///< It once found no room, with none on its way.
};

using TaskList = std::list<Task>;

/// A task for each job of a queued run.
[[nodiscard]] TaskList split_run(const Task& whole);

}  // namespace spillway::scheduler
