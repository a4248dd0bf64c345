#pragma once

namespace spillway {

/// Which block leaves a full device. No choice changes a result.
enum class Eviction {
  planned,   ///< The one whose next use is farthest; it resists scans where that is unknown.
  lru,       ///< The least recently used.
  mru,       ///< The most recently used.
  lfu,       ///< The least often used.
  min_evict  ///< The smallest that is enough.
};

}  // namespace spillway
