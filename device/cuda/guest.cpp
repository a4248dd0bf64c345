#include "device/guest.hpp"

#include <cstdio>
#include <spillway/errors.hpp>

#include "device/context.hpp"
#include "device/cuda/cuda_stream.hpp"
#include "device/cuda/current_device.hpp"

namespace spillway::device {
namespace {

bool is_cuda(const Stream& stream) {
  return stream.context().properties().kind == DeviceKind::cuda;
}

CudaStream& as_cuda(Stream& stream) {
  if (is_cuda(stream)) return static_cast<CudaStream&>(stream);
  throw DeviceError{"a CPU device has no CUDA stream or library handles"};
}

/// What the program does next with a stream or a handle needs their GPU to be the current one.
CudaStream& turn_to(Stream& stream) {
  CudaStream& cuda = as_cuda(stream);
  Stay::resume(cuda.native_context());
  return cuda;
}

/// A handle belongs to the GPU that is current when it is made, on whichever thread.
template <class Handle>
Handle handle_of(Stream& stream, Handle (LibraryHandles::*which)()) {
  CudaStream& cuda = turn_to(stream);
  const CurrentDevice current(cuda.native_context());
  return (cuda.handles().*which)();
}

/// Both are streams of the GPU of `ours`.
void chain(const CudaStream& ours, cudaStream_t first, cudaStream_t second) {
  const CurrentDevice current(ours.native_context());
  cudaEvent_t event = nullptr;
  SPILLWAY_CHECK(cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
  const Owner<cudaEvent_t, cudaEventDestroy> owner(event);
  SPILLWAY_CHECK(cudaEventRecord, event, first);
  SPILLWAY_CHECK(cudaStreamWaitEvent, second, event, cudaEventWaitDefault);
}

class Visit {
 public:
  explicit Visit(CudaStream& stream) : stream_(&stream), stay_(stream.native_context()) {
    stream.handles().restore();
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    if (process_is_exiting()) return;
    try {
      const CurrentDevice current(stream_->native_context());
      stream_->handles().restore();
    } catch (const DeviceError& error) {
      std::fprintf(stderr, "spillway: %s\n", error.what());
    }
  }

 private:
  CudaStream* stream_;
  Stay stay_;
};

}  // namespace

std::shared_ptr<void> host_guest(Stream& stream) {
  return is_cuda(stream) ? std::make_shared<Visit>(as_cuda(stream)) : nullptr;
}

void check_guest_launches(Stream& stream) {
  if (is_cuda(stream)) check(cudaGetLastError(), "a launch by the program");
}

bool can_reach(Stream& stream, const void* address) {
  if (!is_cuda(stream)) return true;
  const CurrentDevice current(as_cuda(stream).native_context());
  cudaPointerAttributes found{};
  SPILLWAY_CHECK(cudaPointerGetAttributes, &found, address);
  if (found.type == cudaMemoryTypeDevice)
    return found.device == stream.context().properties().ordinal;
  return found.type != cudaMemoryTypeUnregistered;
}

void make_wait(CUstream_st* other, Stream& stream) {
  chain(as_cuda(stream), as_cuda(stream).native(), other);
}

void wait_for_default_stream(Stream& stream) {
  if (!process_is_exiting()) chain(as_cuda(stream), cudaStreamLegacy, as_cuda(stream).native());
}

CUstream_st* native_stream(Stream& stream) { return turn_to(stream).native(); }
cublasContext* blas_of(Stream& stream) { return handle_of(stream, &LibraryHandles::blas); }
cusparseContext* sparse_of(Stream& stream) { return handle_of(stream, &LibraryHandles::sparse); }
cusolverDnContext* solver_of(Stream& stream) { return handle_of(stream, &LibraryHandles::solver); }
cudnnContext* dnn_of(Stream& stream) { return handle_of(stream, &LibraryHandles::dnn); }

}  // namespace spillway::device
