#include <cstdio>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "device/cuda/status.hpp"
#include "device/gpus.hpp"

namespace spillway::device {
namespace {

/// Peer access belongs to the process, so what one runtime has found out serves the next.
class PeerAccess {
 public:
  static PeerAccess& instance() {
    static auto* const access = new PeerAccess;  // Never destroyed: runtimes may be static.
    return *access;
  }

  std::vector<PeerLink> link(const std::vector<DeviceContext*>& gpus, bool wanted) {
    std::map<int, DeviceContext*> contexts;
    std::vector<int> ordinals;
    for (DeviceContext* gpu : gpus)
      contexts[ordinals.emplace_back(gpu->properties().ordinal)] = gpu;
    const std::lock_guard lock(mutex_);
    return link_peers(
        ordinals,
        {[&](int reader, int holder) -> std::optional<int> {
           if (!wanted || faulty_.contains({reader, holder})) return std::nullopt;
           return contexts.at(reader)->thread().call([&] { return enable(reader, holder); });
         },
         [&](int reader, int holder) {
           contexts.at(reader)->thread().call([&] { disable(reader, holder); });
         },
         [&](int reader, int holder) {
           if (tried_.contains({reader, holder})) return true;
           if (!copy_arrives(*contexts.at(reader), *contexts.at(holder))) return false;
           tried_.emplace(reader, holder);
           return true;
         }});
  }

 private:
  // These two run on the reader's thread.

  std::optional<int> enable(int reader, int holder) {
    int reachable = 0;
    SPILLWAY_CHECK(cudaDeviceCanAccessPeer, &reachable, reader, holder);
    if (reachable == 0) return std::nullopt;
    const cudaError_t status = cudaDeviceEnablePeerAccess(holder, 0);
    if (status == cudaErrorPeerAccessAlreadyEnabled || status == cudaErrorTooManyPeers) {
      cudaGetLastError();
      if (status == cudaErrorTooManyPeers) return std::nullopt;
    } else {
      check(status, "cudaDeviceEnablePeerAccess");
      forget_trials(reader, holder);
    }
    int rank = 0;
    SPILLWAY_CHECK(cudaDeviceGetP2PAttribute, &rank, cudaDevP2PAttrPerformanceRank, reader, holder);
    return rank;
  }

  void disable(int reader, int holder) {
    const cudaError_t status = cudaDeviceDisablePeerAccess(holder);
    if (status == cudaErrorPeerAccessNotEnabled) {
      cudaGetLastError();
    } else {
      check(status, "cudaDeviceDisablePeerAccess");
    }
    forget_trials(reader, holder);
    if (!faulty_.emplace(reader, holder).second || reader > holder) return;
    std::fprintf(stderr,
                 "spillway: warning: a trial copy between cuda:%d and cuda:%d delivered wrong "
                 "bytes, so their copies go through the host. The usual cause is an IOMMU: see "
                 "iommu=pt\n",
                 reader, holder);
  }

  void forget_trials(int one, int other) {
    tried_.erase({one, other});
    tried_.erase({other, one});
  }

  std::mutex mutex_;
  std::set<std::pair<int, int>> tried_;  ///< With success, as they are connected now.
  std::set<std::pair<int, int>> faulty_;
};

}  // namespace

std::vector<PeerLink> connect_gpus(const std::vector<DeviceContext*>& gpus, bool peer_access) {
  return PeerAccess::instance().link(gpus, peer_access);
}

}  // namespace spillway::device
