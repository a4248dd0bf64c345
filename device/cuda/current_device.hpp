#pragma once

#include <cuda.h>

#include <vector>

namespace spillway::device {

/// Makes a GPU current to the calling thread for good, and returns its primary context.
CUcontext bind_thread_to_gpu(int ordinal);

/// Makes a context current for a scope, and leaves the caller's thread exactly as it was.
/// Switching back with `cudaSetDevice` would start a context on GPU 0 for a thread that had none.
class CurrentDevice {
 public:
  explicit CurrentDevice(CUcontext context);
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

 private:
  bool pushed_ = false;
};

/// Keeps a context current to its thread for as long as the program likes, so stays may end in any
/// order. The latest stay's context is current, and after the last the thread is as it was.
class Stay {
 public:
  explicit Stay(CUcontext context);
  Stay(const Stay&) = delete;
  Stay& operator=(const Stay&) = delete;
  ~Stay();

  /// Makes this thread's stay in a context the latest, if it has one.
  static void resume(CUcontext context);

 private:
  CUcontext context_;
  /// Its thread's stays. They tell threads apart where ids, which are reused, would not.
  const std::vector<CUcontext>* among_ = nullptr;
};

}  // namespace spillway::device
