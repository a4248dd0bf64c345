#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "device/kernel.hpp"
#include "scheduler/block.hpp"

namespace spillway::scheduler {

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

  /// Which of an operation's shards this is. Shards are dealt round the devices, unless they
  /// follow a large input. A task that is no shard runs on its thread's home device.
  std::optional<std::size_t> shard;
  bool follows_inputs = true;
  /// It goes to the stream after its thread's own, where it can overlap with its neighbours.
  bool on_side_stream = false;

  // The scheduler's own.
  std::uint64_t serial = 0;
  std::uint64_t generation = 0;  ///< Which call of `Scheduler::wait` is the first to wait for it.
  std::uint64_t sweep = 0;       ///< The steps of one sweep are independent of each other.
  std::uint64_t step = 0;        ///< 0 for a task that is in no step.
  bool ordered = false;          ///< Residency has already had its say on this task's place.
  bool needs_compaction = false;
};

using TaskList = std::list<Task>;

}  // namespace spillway::scheduler
