#include <spillway/errors.hpp>

#include "kernels/back_ends.hpp"
#include "kernels/families.hpp"
#include "kernels/fused/cpu/strips.hpp"
#include "kernels/fused/cpu/vector_math.hpp"
#include "kernels/fused/region_cache.hpp"
#include "kernels/machine/cpu_blas.hpp"

namespace spillway::kernels {
namespace {

class CpuLibrary final : public Library {
 public:
  CpuLibrary() {
    cpu::load_vector_math();
    array::add_cpu_kernels(*this);
    batch::add_cpu_kernels(*this);
    factor::add_cpu_kernels(*this);
    moves::add_cpu_kernels(*this);
    nn::add_cpu_kernels(*this);
    product::add_cpu_kernels(*this);
    sparse::add_cpu_kernels(*this);
  }

  Region& region(const Program& program) override {
    return regions_.find(program, [&] { return cpu::make_strip_region(program); });
  }
  const UserKernel& user_kernel(const std::string& /*source*/, const std::string& name) override {
    throw DeviceError{"Kernel " + name +
                      ": CUDA source needs a GPU, and this runtime is on the CPU"};
  }
  [[nodiscard]] Index qr_rows_per_epsilon() const override { return 8; }

 private:
  cpu::BlasSession blas_;
  RegionCache regions_;
};

}  // namespace

std::unique_ptr<Library> make_cpu_library() { return std::make_unique<CpuLibrary>(); }

}  // namespace spillway::kernels
