// Which GPUs copy straight from which.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "device/context.hpp"

namespace spillway::device {

/// GPU `reader` copies straight from GPU `holder`. Both are ordinals.
struct PeerLink {
  int reader = 0, holder = 0;
  int rank = 0;  ///< 0 for the machine's fastest links, and more for slower ones.
};

/// How far each logical device is from each other. By default all are equally near.
class Distances {
 public:
  /// Such a copy crosses the bus twice.
  static constexpr int through_host = std::numeric_limits<int>::max();

  Distances() = default;
  /// `gpus` has each logical device's ordinal.
  Distances(const std::vector<int>& gpus, const std::vector<PeerLink>& links);

  /// 0 within a GPU, and more for a slower link.
  [[nodiscard]] int between(std::size_t reader, std::size_t holder) const {
    return table_.empty() ? 0 : table_[reader][holder];
  }

 private:
  std::vector<std::vector<int>> table_;
};

/// What `link_peers` needs of the machine. Each takes a reader and a holder.
struct PeerControls {
  /// Turns peer access on and returns the link's rank, if the driver offers it.
  std::function<std::optional<int>(int, int)> connect;
  std::function<void(int, int)> disconnect;
  /// Whether a copy arrives intact, as the two are connected now.
  std::function<bool(int, int)> delivers;
};

/// Connects every two GPUs that can be, and tries a copy each way. Behind an IOMMU a copy over PCIe
/// can be lost although the driver reports success; such a pair goes through the host instead.
/// @throws DeviceError if its copies are wrong that way too.
std::vector<PeerLink> link_peers(const std::vector<int>& gpus, const PeerControls& controls);

/// Copies a pattern from one device's memory to another's, and reads it back.
[[nodiscard]] bool copy_arrives(DeviceContext& reader, DeviceContext& holder);

}  // namespace spillway::device
