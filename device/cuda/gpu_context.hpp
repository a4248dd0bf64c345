#pragma once

#include <cuda.h>

#include <memory>

#include "device/context.hpp"

namespace spillway::device {

/// A logical device on a GPU. Its streams are `CudaStream`s, which hold the library handles.
class GPUContext final : public DeviceContext {
 public:
  /// The oldest architecture that CUDA 13 compiles for.
  static constexpr int min_compute_capability = 75;

  /// @throws DeviceError if the GPU is too old or cannot be started.
  GPUContext(DeviceId id, int ordinal, bool has_peers);
  GPUContext(const GPUContext&) = delete;
  GPUContext& operator=(const GPUContext&) = delete;
  ~GPUContext() override;

  [[nodiscard]] std::size_t free_bytes() override;
  [[nodiscard]] MemorySource& device_memory() override { return *device_memory_; }
  [[nodiscard]] MemorySource& host_memory() override { return *host_memory_; }
  [[nodiscard]] MemorySource& nearby_host_memory() override { return *nearby_host_memory_; }

  /// @throws DeviceError naming the device and both capabilities.
  static void require_supported(const DeviceProperties& properties);

 private:
  void start(int ordinal, bool has_peers);

  std::unique_ptr<MemorySource> device_memory_;
  std::unique_ptr<MemorySource> host_memory_;
  std::unique_ptr<MemorySource> nearby_host_memory_;
};

}  // namespace spillway::device
