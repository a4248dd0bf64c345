#pragma once

#include <spillway/export.hpp>

// NOLINTBEGIN(readability-identifier-naming): the vendors' own, so that no CUDA header is needed
struct CUstream_st;
struct cublasContext;
struct cudnnContext;
struct cusolverDnContext;
struct cusparseContext;
// NOLINTEND(readability-identifier-naming)

namespace spillway {

namespace detail {
struct StreamAccess;
}

/// Where a program's own code runs: a stream of one logical device, and the vendor libraries'
/// handles for it. Spillway owns them all, and puts back what the program changes of their stream,
/// workspace, pointer mode and math mode.
class SPILLWAY_API DeviceStream {
 public:
  /// Its place among the runtime's logical devices.
  [[nodiscard]] int device() const;
  /// If not, memory is the host's, and the program does its work instead of queueing it.
  [[nodiscard]] bool on_gpu() const;

  // On a CPU device these throw `DeviceError`.
  [[nodiscard]] int cuda_ordinal() const;
  [[nodiscard]] CUstream_st* stream() const;
  [[nodiscard]] cublasContext* cublas() const;
  [[nodiscard]] cudnnContext* cudnn() const;
  [[nodiscard]] cusolverDnContext* cusolver() const;
  [[nodiscard]] cusparseContext* cusparse() const;

 protected:
  explicit DeviceStream(void* stream) : stream_(stream) {}

 private:
  friend struct detail::StreamAccess;

  void* stream_;
};

}  // namespace spillway
