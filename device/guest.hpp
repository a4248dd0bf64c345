// What a program's own code needs of a stream. On a CPU stream, all but the first three throw
// `DeviceError`.
#pragma once

#include <memory>

#include "device/stream.hpp"

struct CUstream_st;  // NOLINT(readability-identifier-naming)
struct cublasContext;
struct cusparseContext;
struct cusolverDnContext;
struct cudnnContext;

namespace spillway::device {

/// Makes the stream's GPU current to this thread until the result dies. At both ends, the stream's
/// library handles are as they were made.
[[nodiscard]] std::shared_ptr<void> host_guest(Stream& stream);

/// @throws DeviceError if a launch from this thread has failed.
void check_guest_launches(Stream& stream);

/// Whether the stream's kernels can reach that address.
[[nodiscard]] bool can_reach(Stream& stream, const void* address);

/// Holds later work on another stream of the same GPU back until what this one has now is done.
void make_wait(CUstream_st* other, Stream& stream);
/// The reverse, for that GPU's legacy default stream, which in turn waits for all blocking streams.
void wait_for_default_stream(Stream& stream);

// A thread that is a guest of several GPUs has the one current that it last asked for any of these.
[[nodiscard]] CUstream_st* native_stream(Stream& stream);
[[nodiscard]] cublasContext* blas_of(Stream& stream);
[[nodiscard]] cusparseContext* sparse_of(Stream& stream);
[[nodiscard]] cusolverDnContext* solver_of(Stream& stream);
[[nodiscard]] cudnnContext* dnn_of(Stream& stream);

}  // namespace spillway::device
