// The workload that measures what the host spends on a task.
#pragma once

#include "workload.hpp"

namespace bench {

/// A sweep over `count` blocks of the given extents. The run is timed to its end on the devices.
/// Its stages are the processor time of the thread that plans, for each task that the runtime
/// counted, in that sweep and in ones of a tenth, a hundredth and a thousandth of the blocks.
template <sw::Real T>
Problem<T> planning(sw::Runtime& rt, Shape shape);

}  // namespace bench
