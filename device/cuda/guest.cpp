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

class Visit {
 public:
  explicit Visit(CudaStream& stream) : stream_(&stream), current_(stream.native_context()) {
    stream.handles().restore();
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    try {
      if (!process_is_exiting()) stream_->handles().restore();
    } catch (const DeviceError& error) {
      std::fprintf(stderr, "spillway: %s\n", error.what());
    }
  }

 private:
  CudaStream* stream_;
  CurrentDevice current_;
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

CUstream_st* native_stream(Stream& stream) { return as_cuda(stream).native(); }
cublasContext* blas_of(Stream& stream) { return as_cuda(stream).handles().blas(); }
cusparseContext* sparse_of(Stream& stream) { return as_cuda(stream).handles().sparse(); }
cusolverDnContext* solver_of(Stream& stream) { return as_cuda(stream).handles().solver(); }
cudnnContext* dnn_of(Stream& stream) { return as_cuda(stream).handles().dnn(); }

}  // namespace spillway::device
