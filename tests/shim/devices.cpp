// The calls that name GPUs or describe them.
#include <nvrtc.h>

#include <algorithm>
#include <vector>

#include "tests/shim/pretence.hpp"

namespace spillway::shim {
namespace {

bool exists(int gpu) { return gpu >= 0 && gpu < pretence().gpus; }

/// CUDA refuses a GPU that does not exist in its own way.
int real_ordinal(int gpu) { return exists(gpu) ? 0 : -1; }

/// The card cannot run an older one's machine code. So NVRTC seems older still, and makes PTX.
std::vector<int> known_architectures() {
  int count = 0;
  if (SHIM_REAL(nvrtcGetNumSupportedArchs)(&count) != NVRTC_SUCCESS) return {};
  std::vector<int> known(count);
  if (SHIM_REAL(nvrtcGetSupportedArchs)(known.data()) != NVRTC_SUCCESS) return {};
  if (const auto reported = pretence().capability) {
    std::erase_if(known, [&](int architecture) { return architecture / 10 >= *reported / 10; });
  }
  return known;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t status = SHIM_REAL(cudaGetDeviceCount)(count);
  if (status == cudaSuccess && *count > 0) *count = pretence().gpus;
  return status;
}

cudaError_t cudaSetDevice(int gpu) {
  if (!exists(gpu)) return SHIM_REAL(cudaSetDevice)(real_ordinal(gpu));
  make_current(gpu);
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* gpu) {
  const cudaError_t status = SHIM_REAL(cudaGetDevice)(gpu);
  if (status == cudaSuccess) *gpu = current_gpu();
  return status;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  const cudaError_t status = SHIM_REAL(cudaGetDeviceProperties)(properties, real_ordinal(gpu));
  if (status != cudaSuccess) return status;
  properties->uuid.bytes[0] = static_cast<char>(properties->uuid.bytes[0] + gpu);
  properties->pciBusID += gpu;
  if (const auto reported = pretence().capability) {
    properties->major = *reported / 10;
    properties->minor = *reported % 10;
  }
  return status;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int gpu) {
  const cudaError_t status = SHIM_REAL(cudaDeviceGetAttribute)(value, which, real_ordinal(gpu));
  if (status != cudaSuccess) return status;
  const auto reported = pretence().capability;
  if (reported && which == cudaDevAttrComputeCapabilityMajor) *value = *reported / 10;
  if (reported && which == cudaDevAttrComputeCapabilityMinor) *value = *reported % 10;
  if (which == cudaDevAttrPciBusId) *value += gpu;
  if (which == cudaDevAttrHostNumaId) *value = gpu % 2;
  return status;
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute which, int value,
                                            int gpu) {
  return SHIM_REAL(cudaKernelSetAttributeForDevice)(kernel, which, value, real_ordinal(gpu));
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  const cudaError_t status = SHIM_REAL(cudaMemGetInfo)(free_bytes, total_bytes);
  if (status != cudaSuccess) return status;
  *total_bytes /= pretence().gpus;
  const std::size_t used_bytes = std::min(*total_bytes, allocated_bytes(current_gpu()));
  *free_bytes = std::min(*free_bytes, *total_bytes - used_bytes);
  return status;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const cudaError_t status = SHIM_REAL(cudaPointerGetAttributes)(attributes, address);
  const auto owner = owner_of_address(address);
  if (status == cudaSuccess && owner) attributes->device = *owner;
  return status;
}

cudaError_t cudaDeviceCanAccessPeer(int* reachable, int reader, int holder) {
  if (!exists(reader) || !exists(holder)) return cudaErrorInvalidDevice;
  *reachable = reader != holder && pretence().peers != Peers::denied ? 1 : 0;
  return cudaSuccess;
}

// GPUs 0 and 1 have a fast link, and so have 2 and 3.
cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr which, int one, int other) {
  if (!exists(one) || !exists(other) || one == other) return cudaErrorInvalidDevice;
  if (which != cudaDevP2PAttrPerformanceRank)
    fail(__func__, "the shim knows only the performance rank");
  *value = one / 2 == other / 2 ? 0 : 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int holder, unsigned /*flags*/) {
  if (!exists(holder) || holder == current_gpu()) return cudaErrorInvalidDevice;
  if (pretence().peers == Peers::denied) return cudaErrorPeerAccessUnsupported;
  return set_peer_access(current_gpu(), holder, true) ? cudaSuccess
                                                      : cudaErrorPeerAccessAlreadyEnabled;
}

cudaError_t cudaDeviceDisablePeerAccess(int holder) {
  if (!exists(holder)) return cudaErrorInvalidDevice;
  return set_peer_access(current_gpu(), holder, false) ? cudaSuccess
                                                       : cudaErrorPeerAccessNotEnabled;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = static_cast<int>(known_architectures().size());
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(known_architectures(), architectures);
  return NVRTC_SUCCESS;
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

}  // namespace spillway::shim
