// Arrays to and from other libraries, as DLPack tensors. Both ways copy. Nothing here reserves a
// `cuda::Context`, and the caller may hold any.
//
// Under mpirun, every rank exports all the cells, and all must import the same.
#pragma once

#include <cstdint>
#include <optional>
#include <spillway/array/array.hpp>

// NOLINTBEGIN(readability-identifier-naming): those of <dlpack/dlpack.h>
struct DLManagedTensor;
struct DLManagedTensorVersioned;
// NOLINTEND(readability-identifier-naming)

namespace spillway {

/// As `DLDevice`. By default the host.
struct DlpackDevice {
  static constexpr int host = 1, cuda = 2;

  int type = host;
  int id = 0;  ///< A GPU's ordinal.

  bool operator==(const DlpackDevice&) const = default;
};

/// A `cudaStream_t` as a number. 1 is CUDA's legacy default stream, and 2 the thread's own.
using DlpackStream = std::uintptr_t;

struct DlpackOptions {
  /// The host, or one of the runtime's GPUs. When unset, `dlpack_device`.
  std::optional<DlpackDevice> device{};
  /// A stream of that GPU, whose later work will find the cells there. The call then need not wait
  /// for them. When unset, and on the host, they are complete on return.
  std::optional<DlpackStream> stream{};
};

/// The runtime's first GPU, or the host if it has none.
[[nodiscard]] SPILLWAY_API DlpackDevice dlpack_device(const Runtime& runtime);

/// A row-major copy, which the caller may change. On a GPU it counts against the budget until its
/// deleter is called. By then all work on it must be done, or queued on a default or blocking
/// stream.
/// @throws ArgumentError for any other device. OutOfMemory, or the array's own failure.
[[nodiscard]] SPILLWAY_API DLManagedTensor* to_dlpack(const Array& array,
                                                      const DlpackOptions& options = {});
/// The same as version 1.0, flagged as a copy.
[[nodiscard]] SPILLWAY_API DLManagedTensorVersioned* to_versioned_dlpack(
    const Array& array, const DlpackOptions& options = {});

/// Calls the tensor's deleter, for a caller that has no definition of it.
SPILLWAY_API void delete_dlpack(DLManagedTensor* tensor);
SPILLWAY_API void delete_dlpack(DLManagedTensorVersioned* tensor);

/// The stream on which `from_dlpack` reads a tensor of that device, and which its producer should
/// therefore make wait. The host has none.
/// @throws ArgumentError if the device is neither the host nor one of the runtime's GPUs.
[[nodiscard]] SPILLWAY_API std::optional<DlpackStream> dlpack_stream(const Runtime& runtime,
                                                                     DlpackDevice producer);

/// Copies a tensor with any strides, waits for that, and calls its deleter. Within one process, a
/// GPU's cells do not pass through the host.
/// @throws ArgumentError for another device, type or major version, ShapeError for over 8 axes. The
/// tensor is then still the caller's.
[[nodiscard]] SPILLWAY_API Array from_dlpack(Runtime& owner, DLManagedTensor* tensor);
[[nodiscard]] SPILLWAY_API Array from_dlpack(Runtime& owner, DLManagedTensorVersioned* tensor);

}  // namespace spillway
