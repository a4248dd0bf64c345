// What a step costs apart from arithmetic. Its blocks are so small that kernels take next to no
// time, but there are as many as at full size, so the time is that of planning, dispatching and
// meeting other ranks.
#pragma once

#include "settings.hpp"

namespace bench {

/// Times a step of gradient descent, the same with a read, one of k-means and one of a stencil.
/// Rank 0 reports its median time for each, its tasks, its traffic, and the heap that the program's
/// values and schedules hold by then. A process that poses takes the middle rank's place.
void time_control_plane(const Settings& settings);

}  // namespace bench
