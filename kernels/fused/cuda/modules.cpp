#include "kernels/fused/cuda/modules.hpp"

#include <utility>

#include "device/cuda/cuda_stream.hpp"
#include "device/cuda/current_device.hpp"
#include "device/launch_gate.hpp"
#include "kernels/fused/cuda/compiler.hpp"

namespace spillway::kernels::cuda {

Modules::Modules(device::ContextPool& pool, const std::filesystem::path& cache_dir)
    : pool_(&pool), cache_(cache_dir.empty() ? cache_dir : cache_dir / "kernels") {}

Modules::~Modules() {
  (*pool_)[0].thread().call([this] {
    const device::LaunchPass pass;
    loaded_.clear();
  });
}

EntryPoints Modules::load(const std::string& source, const char* entry) {
  EntryPoints entry_points;
  for (std::size_t i = 0; i < pool_->size(); ++i) {
    device::DeviceContext& gpu = (*pool_)[i];
    const int capability = gpu.properties().compute_capability;
    if (entry_points.contains(capability)) continue;
    std::list<Module> made(1);
    Module& module = made.front();
    module.code = code_for(source, capability);

    // A library serves every device, whichever is current as it is loaded.
    const device::CurrentDevice current(device::native_context_of(gpu));
    const device::LaunchPass pass;
    cudaLibrary_t library = nullptr;
    SPILLWAY_CHECK(cudaLibraryLoadData, &library, module.code.data(), nullptr, nullptr, 0, nullptr,
                   nullptr, 0);
    module.library.reset(library);
    {
      const std::lock_guard lock(mutex_);
      loaded_.splice(loaded_.end(), made);
    }
    const cudaError_t status = cudaLibraryGetKernel(&entry_points[capability], library, entry);
    if (status == cudaErrorSymbolNotFound) {
      cudaGetLastError();
      throw SourceError("there is no extern \"C\" __global__ function of that name", source);
    }
    device::check(status, "cudaLibraryGetKernel");
  }
  return entry_points;
}

std::string Modules::code_for(const std::string& source, int compute_capability) const {
  const std::string key = compilation_key(source, compute_capability);
  if (auto cached = cache_.find(key)) return std::move(*cached);
  std::string code = compile_for(source, compute_capability);
  cache_.store(key, code);
  return code;
}

}  // namespace spillway::kernels::cuda
