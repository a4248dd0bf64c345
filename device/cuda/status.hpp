// Turns every vendor status into a DeviceError that names the call.
#pragma once

#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cusolver_common.h>

#include <string_view>

namespace spillway::device {

[[noreturn]] void throw_device_error(std::string_view call, std::string_view reason);

void check(cudaError_t status, std::string_view call);
void check(CUresult status, std::string_view call);
void check(cublasStatus_t status, std::string_view call);
void check(cusolverStatus_t status, std::string_view call);

/// For destructors: prints a failure instead of throwing it.
void report(int status, std::string_view call) noexcept;

}  // namespace spillway::device

#define SPILLWAY_CHECK(function, ...) ::spillway::device::check(function(__VA_ARGS__), #function)
