// The way to the CUDA back end. A build without it defines these too.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device/context.hpp"
#include "device/peers.hpp"

namespace spillway::device {

struct GpuCensus {
  int count = 0;
  std::string why_none;
};

/// No driver or no card is a count of 0. @throws DeviceError if a driver is there but broken.
GpuCensus count_gpus();

/// The same for one GPU in every process, whichever GPUs each can see.
struct GpuIdentity {
  std::string unique_name;
  std::string bus_id;  ///< The MIG slices of a card share it.
};

/// It starts no context.
GpuIdentity identify_gpu(int ordinal);

/// `has_peers` is whether its pool has other GPUs.
/// @throws DeviceError if the GPU is too old or cannot be started.
std::unique_ptr<DeviceContext> make_gpu_context(DeviceId id, int ordinal, bool has_peers);

/// As `link_peers`, for contexts on different GPUs. Without `peer_access` it connects none.
std::vector<PeerLink> connect_gpus(const std::vector<DeviceContext*>& gpus, bool peer_access);

}  // namespace spillway::device
