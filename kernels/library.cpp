#include "kernels/library.hpp"

#include "kernels/cpu/cpu_library.hpp"
#include "kernels/cuda/cuda_library.hpp"

namespace spillway::kernels {

Region& Library::region(const Program& program) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Region>& known = regions_[program];
  if (!known) known = make_region(program);
  return *known;
}

std::unique_ptr<Library> make_library(device::ContextPool& pool,
                                      const std::filesystem::path& cache_dir) {
  if (pool.kind() == device::DeviceKind::cpu) return make_cpu_library(pool);
  return make_cuda_library(pool, cache_dir);
}

}  // namespace spillway::kernels
