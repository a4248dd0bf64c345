#include "kernels/machine/cuda_workspaces.hpp"

#include <algorithm>
#include <set>

#include "device/launch_gate.hpp"

namespace spillway::kernels::cuda {

std::size_t Workspaces::size_bytes(const Key& key, const Query& query) {
  const std::lock_guard lock(mutex_);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  std::set<std::pair<int, int>> models;
  std::size_t largest = 0;
  for (std::size_t i = 0; i < pool_->size(); ++i) {
    device::DeviceContext& context = (*pool_)[i];
    const device::DeviceProperties& gpu = context.properties();
    if (!models.emplace(gpu.compute_capability, gpu.processors).second) continue;
    auto& stream = static_cast<device::CudaStream&>(context.compute_stream(0));
    largest = std::max(largest, context.thread().call([&] {
      const device::LaunchPass pass;
      return query(stream.handles());
    }));
  }
  return known_[key] = largest;
}

}  // namespace spillway::kernels::cuda
