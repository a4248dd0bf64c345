#pragma once

namespace spillway::device {

/// A forked child lacks the driver's memory, which the destructors of CUDA's libraries use, so they
/// crash. From this call on, a child's `exit` runs the program's handlers and destructors, flushes
/// its streams, and ends before it comes to those libraries.
void keep_children_from_unloading_cuda();

}  // namespace spillway::device
