#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "device/context_pool.hpp"
#include "device/cuda/cuda_stream.hpp"

namespace spillway::kernels::cuda {

/// The scratch sizes that a vendor library asks for, each found once. Thread-safe.
class Workspaces {
 public:
  /// Everything that the size depends on.
  using Key = std::vector<std::int64_t>;
  /// Called on a device's thread.
  using Query = std::function<std::size_t(device::LibraryHandles&)>;

  explicit Workspaces(device::ContextPool& pool) : pool_(&pool) {}

  /// The largest answer of any model of GPU in the pool, since a task may be placed on any.
  [[nodiscard]] std::size_t size_bytes(const Key& key, const Query& query);

 private:
  device::ContextPool* pool_;
  std::mutex mutex_;
  std::map<Key, std::size_t> known_;
};

}  // namespace spillway::kernels::cuda
