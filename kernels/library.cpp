#include "kernels/library.hpp"

#include "kernels/back_ends.hpp"

namespace spillway::kernels {

std::unique_ptr<Library> make_library(device::ContextPool& pool,
                                      const std::filesystem::path& cache_dir) {
  if (pool.kind() == device::DeviceKind::cpu) return make_cpu_library();
  return make_cuda_library(pool, cache_dir);
}

}  // namespace spillway::kernels
