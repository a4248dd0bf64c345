// NCCL launches a group on one GPU after another, and its kernels wait for each other. A call that
// waits for one of those GPUs to drain, and holds up the other launches meanwhile, never returns.
// A kernel's first launch is such a call, and so are loading code and taking or freeing memory.
#pragma once

#include "device/context.hpp"

namespace spillway::device {

/// Held over such a call. Passes may nest, and any number of threads may hold them. A holder may be
/// running the program's own code, and so may wait for the scheduler's lock or for a thread that
/// needs a pass.
class LaunchPass {
 public:
  /// Waits for a pause to end. A CPU has no need to.
  explicit LaunchPass(DeviceKind kind = DeviceKind::cuda);
  LaunchPass(const LaunchPass&) = delete;
  LaunchPass& operator=(const LaunchPass&) = delete;
  ~LaunchPass();

 private:
  bool is_needed_;
};

/// Held while a group is launched. It waits for the process's passes, so it is never taken under
/// the scheduler's lock, and keeps new ones waiting.
class LaunchPause {
 public:
  LaunchPause();
  LaunchPause(const LaunchPause&) = delete;
  LaunchPause& operator=(const LaunchPause&) = delete;
  ~LaunchPause();
};

}  // namespace spillway::device
