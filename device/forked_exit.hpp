#pragma once

namespace spillway::device {

/// The destructors of some libraries cannot run in a forked child. CUDA's use the driver's memory,
/// which it lacks, and TBB's allocator waits for locks that the parent's other threads held. From
/// this call on, a child's `exit` runs the program's handlers and destructors, flushes its streams,
/// and ends before it comes to those libraries.
void keep_children_from_unloading_libraries();

}  // namespace spillway::device
