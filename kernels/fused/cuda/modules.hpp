#pragma once

#include <cuda_runtime_api.h>

#include <list>
#include <map>
#include <mutex>
#include <string>

#include "device/context_pool.hpp"
#include "device/cuda/owner.hpp"
#include "kernels/fused/cuda/disk_cache.hpp"

namespace spillway::kernels::cuda {

/// One kernel, for each compute capability in a pool.
using EntryPoints = std::map<int, cudaKernel_t>;

/// Compiles source, or finds it on disk, and keeps it loaded. Thread-safe.
class Modules {
 public:
  Modules(device::ContextPool& pool, const std::filesystem::path& cache_dir);
  Modules(const Modules&) = delete;
  Modules& operator=(const Modules&) = delete;
  ~Modules();

  /// Compiles and loads on the calling thread, so the devices keep working meanwhile.
  [[nodiscard]] EntryPoints load(const std::string& source, const char* entry);

 private:
  struct Module {
    std::string code;
    device::Owner<cudaLibrary_t, cudaLibraryUnload> library;
  };

  [[nodiscard]] std::string code_for(const std::string& source, int compute_capability) const;

  device::ContextPool* pool_;
  DiskCache cache_;
  std::mutex mutex_;
  std::list<Module> loaded_;
};

}  // namespace spillway::kernels::cuda
