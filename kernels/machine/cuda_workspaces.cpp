#include "kernels/machine/cuda_workspaces.hpp"

#include <algorithm>
#include <utility>

#include "device/launch_gate.hpp"

namespace spillway::kernels::cuda {
namespace {

/// The GPUs are of one model, so any can answer.
std::size_t ask_first_free(const std::vector<device::DeviceContext*>& gpus,
                           const Workspaces::Query& query) {
  std::vector<device::Worker*> threads(gpus.size());
  std::ranges::transform(gpus, threads.begin(), [](auto* gpu) { return &gpu->thread(); });
  return device::call_first_free(threads, [&](std::size_t place) {
    const device::LaunchPass pass;
    return query(static_cast<device::CudaStream&>(gpus[place]->compute_stream(0)).handles());
  });
}

}  // namespace

std::size_t Workspaces::size_bytes(const Key& key, const Query& query) {
  std::unique_lock lock(mutex_);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  lock.unlock();
  std::map<std::pair<int, int>, std::vector<device::DeviceContext*>> models;
  for (std::size_t i = 0; i < pool_->size(); ++i) {
    const device::DeviceProperties& gpu = (*pool_)[i].properties();
    models[{gpu.compute_capability, gpu.processors}].push_back(&(*pool_)[i]);
  }
  std::size_t largest = 0;
  for (const auto& [model, gpus] : models) largest = std::max(largest, ask_first_free(gpus, query));
  lock.lock();
  return known_.try_emplace(key, largest).first->second;
}

}  // namespace spillway::kernels::cuda
