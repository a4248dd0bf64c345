#pragma once

#include <cuda.h>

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

}  // namespace spillway::device
