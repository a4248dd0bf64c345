#include "kernels/back_ends.hpp"
#include "kernels/families.hpp"
#include "kernels/fused/cuda/generated_region.hpp"
#include "kernels/fused/cuda/tiles/region.hpp"
#include "kernels/fused/cuda/user_kernels.hpp"
#include "kernels/fused/region_cache.hpp"

namespace spillway::kernels {
namespace {

class CudaLibrary final : public Library {
 public:
  CudaLibrary(device::ContextPool& pool, const std::filesystem::path& cache_dir)
      : modules_(pool, cache_dir), user_kernels_(pool, modules_) {
    array::add_cuda_kernels(*this, pool);
    batch::add_cuda_kernels(*this, pool);
    factor::add_cuda_kernels(*this, pool);
    moves::add_cuda_kernels(*this, pool);
    nn::add_cuda_kernels(*this, pool);
    product::add_cuda_kernels(*this, pool);
    sparse::add_cuda_kernels(*this, pool);
  }

  Region& region(const Program& program) override {
    return regions_.find(program, [&] {
      return program.is_tiled ? cuda::make_tiled_region(program, modules_, *this)
                              : cuda::make_generated_region(program, modules_);
    });
  }
  const UserKernel& user_kernel(const std::string& source, const std::string& name) override {
    return user_kernels_.load(source, name);
  }
  [[nodiscard]] Index qr_rows_per_epsilon() const override { return 2048; }

 private:
  cuda::Modules modules_;
  cuda::UserKernels user_kernels_;
  RegionCache regions_;
};

}  // namespace

std::unique_ptr<Library> make_cuda_library(device::ContextPool& pool,
                                           const std::filesystem::path& cache_dir) {
  return std::make_unique<CudaLibrary>(pool, cache_dir);
}

}  // namespace spillway::kernels
