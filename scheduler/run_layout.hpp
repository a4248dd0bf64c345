#pragma once

#include <functional>
#include <span>

#include "scheduler/task.hpp"

namespace spillway::scheduler {

/// What `make_run` must know of the world outside the run.
struct RunContext {
  /// Whether anything outside needs a block that a job writes.
  std::function<bool(const Block&)> is_needed_outside;
  /// A task's place in `Task::run_parameters`, or -1 if it has none.
  std::function<int(const Task&)> parameters_of;
  /// Jobs share launches for as long as their temporaries fit this. Later ones reuse the room.
  std::size_t temporary_bytes = 0;
};

/// One task that does the work of several of one device, each after the producers of its inputs.
/// None may be an update, or take over the buffer of a block from outside, or read the
/// output of one that gives a verdict.
[[nodiscard]] Task make_run(std::span<const Task* const> tasks, const RunContext& context);

}  // namespace spillway::scheduler
