#include "device/cuda/status.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstdio>
#include <spillway/errors.hpp>

namespace spillway::device {
namespace {

const char* describe(cusolverStatus_t status) {
  switch (status) {
    case CUSOLVER_STATUS_NOT_INITIALIZED: return "not initialised";
    case CUSOLVER_STATUS_ALLOC_FAILED: return "allocation failed";
    case CUSOLVER_STATUS_INVALID_VALUE: return "invalid value";
    case CUSOLVER_STATUS_ARCH_MISMATCH: return "unsupported architecture";
    case CUSOLVER_STATUS_EXECUTION_FAILED: return "execution failed";
    case CUSOLVER_STATUS_NOT_SUPPORTED: return "not supported";
    default: return "internal error";
  }
}

}  // namespace

void throw_device_error(std::string_view call, std::string_view reason) {
  throw DeviceError{fmt::format("{} failed: {}", call, reason)};
}

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or this thread's next launch would report it again.
  const bool lacks_code =
      status == cudaErrorUnsupportedPtxVersion || status == cudaErrorNoKernelImageForDevice;
  throw_device_error(
      call,
      fmt::format(
          "{} ({}){}", cudaGetErrorString(status), cudaGetErrorName(status),
          lacks_code
              ? ". Build Spillway on this machine or with SPILLWAY_GPUS=all, or update the driver"
              : ""));
}

void check(CUresult status, std::string_view call) {
  if (status == CUDA_SUCCESS) return;
  throw_device_error(call, fmt::format("driver error {}", static_cast<int>(status)));
}

void check(cublasStatus_t status, std::string_view call) {
  if (status != CUBLAS_STATUS_SUCCESS) throw_device_error(call, cublasGetStatusString(status));
}

void check(cusolverStatus_t status, std::string_view call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  throw_device_error(call,
                     fmt::format("{} (status {})", describe(status), static_cast<int>(status)));
}

void report(int status, std::string_view call) noexcept {
  // After a sticky error, every handle would say the same.
  static std::atomic<int> last_status{0};
  if (status == 0 || last_status.exchange(status) == status) return;
  std::fprintf(stderr, "spillway: %.*s failed with status %d\n", static_cast<int>(call.size()),
               call.data(), status);
}

}  // namespace spillway::device
