#include <spillway/errors.hpp>

#include "device/gpus.hpp"

namespace spillway::device {
namespace {
constexpr const char* missing = "this build of Spillway has no CUDA back end";
}

GpuCensus count_gpus() { return {0, missing}; }

GpuIdentity identify_gpu(int /*ordinal*/) { throw DeviceError{missing}; }

std::unique_ptr<DeviceContext> make_gpu_context(DeviceId /*id*/, int /*ordinal*/,
                                                bool /*has_peers*/) {
  throw DeviceError{missing};
}

std::vector<PeerLink> connect_gpus(const std::vector<DeviceContext*>& /*gpus*/,
                                   bool /*peer_access*/) {
  throw DeviceError{missing};
}

}  // namespace spillway::device
