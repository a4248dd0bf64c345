#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "device/guest.hpp"

namespace spillway::device {

/// One stream's handles for the vendor libraries, each made on first use and set to give
/// repeatable results in full precision. Only the device's thread may use them.
class LibraryHandles {
 public:
  explicit LibraryHandles(cudaStream_t stream);
  LibraryHandles(const LibraryHandles&) = delete;
  LibraryHandles& operator=(const LibraryHandles&) = delete;
  ~LibraryHandles();

  [[nodiscard]] cublasContext* blas();
  [[nodiscard]] cusparseContext* sparse();
  [[nodiscard]] cusolverDnContext* solver();
  /// @throws DeviceError in a build without cuDNN.
  [[nodiscard]] cudnnContext* dnn();

  /// Undoes what has been changed of their streams, workspaces and modes.
  void restore();

 private:
  struct Owners;

  cudaStream_t stream_;
  std::unique_ptr<Owners> owners_;
};

}  // namespace spillway::device
