#include "device/versions.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/version.h>

#include <array>

#include "device/environment.hpp"

#if SPILLWAY_HAS_CUDA
#include <cuda_runtime_api.h>
#endif
#if SPILLWAY_HAS_CUDNN
#include <cudnn.h>
#endif
#if SPILLWAY_HAS_NCCL
#include <nccl.h>
#endif
#if SPILLWAY_HAS_MPI
#include <mpi.h>
#endif

namespace spillway::device {
namespace {

[[maybe_unused]] std::string dotted(std::size_t version) {
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

}  // namespace

std::vector<std::pair<std::string, std::string>> library_versions() {
  std::string cuda = "not in this build";
  std::string cudnn = cuda;
  std::string nccl = cuda;
  std::string mpi = cuda;
#if SPILLWAY_HAS_CUDA
  const auto version_from = [](cudaError_t (*ask)(int*)) {
    int version = 0;
    if (ask(&version) != cudaSuccess) cudaGetLastError();
    return version == 0 ? "none" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  };
  cuda = fmt::format("built with {}.{}, runtime {}, driver {}", CUDART_VERSION / 1000,
                     CUDART_VERSION % 1000 / 10, version_from(cudaRuntimeGetVersion),
                     version_from(cudaDriverGetVersion));
#endif
#if SPILLWAY_HAS_CUDNN
  cudnn = dotted(cudnnGetVersion());
#endif
#if SPILLWAY_HAS_NCCL
  int nccl_version = 0;
  nccl = ncclGetVersion(&nccl_version) == ncclSuccess ? dotted(nccl_version) : "unknown";
#endif
#if SPILLWAY_HAS_MPI
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  mpi = MPI_Get_library_version(text.data(), &length) == MPI_SUCCESS ? text.data() : "unknown";
  mpi = mpi.substr(0, mpi.find_first_of(",\n"));
#endif
  return {{"CUDA", cuda},
          {"cuDNN", cudnn},
          {"NCCL", nccl},
          {"MPI", mpi},
          {"oneTBB", TBB_runtime_version()}};
}

std::string arithmetic_variables() {
  std::string text;
  for (const char* name : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                           "CUBLAS_EMULATE_DOUBLE_PRECISION", "CUBLAS_EMULATION_STRATEGY",
                           "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT"}) {
    const auto value = environment(name);
    if (value) text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, *value);
  }
  return text;
}

}  // namespace spillway::device
