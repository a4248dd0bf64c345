#pragma once

#include "scheduler/task.hpp"

namespace spillway::scheduler {

/// Whether a task needs a block that is on the host or the disk and on no device.
bool waits_for_link(const Task& task, TierId host);

/// Moves those steps of the first task's sweep whose data is on `device` to the front of `queue`.
/// Their blocks can then make room for the others, so a pass loads only what was not resident.
void run_resident_steps_first(TaskList& queue, TierId device);

}  // namespace spillway::scheduler
