#include "kernels/fused/cuda/user_kernels.hpp"

#include <fmt/format.h>

#include "device/cuda/cuda_stream.hpp"
#include "device/cuda/current_device.hpp"
#include "device/cuda/driver.hpp"
#include "device/guest.hpp"
#include "device/launch_gate.hpp"
#include "device/sizes.hpp"
#include "kernels/fused/cuda/compiler.hpp"

namespace spillway::kernels::cuda {
namespace {

/// The twin of `BlockView` in <spillway/map_blocks.hpp>. The log then counts the program's lines.
constexpr const char* prelude = R"(namespace spillway {
using Index = long;
template <class T>
struct BlockView {
  T* data;
  Index rows, cols, stride, first_row, first_col;
  __device__ T& operator()(Index row, Index col) const { return data[row * stride + col]; }
};
}
#line 1 "source"
)";

std::vector<std::size_t> sizes_of_parameters(cudaKernel_t kernel) {
  auto* describe =
      device::driver_function<CUresult(CUkernel, std::size_t, std::size_t*, std::size_t*)>(
          "cuKernelGetParamInfo", 12040);
  std::vector<std::size_t> sizes;
  for (std::size_t offset = 0, size = 0;; sizes.push_back(size)) {
    const CUresult status = describe(kernel, sizes.size(), &offset, &size);
    if (status == CUDA_ERROR_INVALID_VALUE) return sizes;
    device::check(status, "cuKernelGetParamInfo");
  }
}

class Loaded final : public UserKernel {
 public:
  Loaded(EntryPoints entry_points, std::vector<std::size_t> sizes)
      : entry_points_(std::move(entry_points)), sizes_(std::move(sizes)) {}

  [[nodiscard]] const std::vector<std::size_t>& parameter_sizes() const override { return sizes_; }

  void launch(device::Stream& stream, const Shape& shape, void** arguments) const override {
    cudaStream_t native = device::native_stream(stream);
    const device::DeviceProperties& gpu = stream.context().properties();
    const auto entry = entry_points_.find(gpu.compute_capability);
    if (entry == entry_points_.end()) {
      throw ArgumentError{"Kernel: it was compiled for another runtime, with other GPUs"};
    }
    const device::CurrentDevice current(static_cast<device::CudaStream&>(stream).native_context());
    const device::LaunchPass pass;
    if (shape.shared_bytes > 48 * device::kib) {
      SPILLWAY_CHECK(cudaKernelSetAttributeForDevice, entry->second,
                     cudaFuncAttributeMaxDynamicSharedMemorySize,
                     static_cast<int>(shape.shared_bytes), gpu.ordinal);
    }
    const auto dim = [](const auto& sides) { return dim3(sides[0], sides[1], sides[2]); };
    SPILLWAY_CHECK(cudaLaunchKernel, entry->second, dim(shape.blocks), dim(shape.threads),
                   arguments, shape.shared_bytes, native);
  }

 private:
  EntryPoints entry_points_;
  std::vector<std::size_t> sizes_;
};

}  // namespace

const UserKernel& UserKernels::load(const std::string& source, const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (const auto known = loaded_.find({source, name}); known != loaded_.end())
    return *known->second;
  try {
    EntryPoints entry_points = modules_->load(prelude + source, name.c_str());
    const device::CurrentDevice current(device::native_context_of((*pool_)[0]));
    auto sizes = sizes_of_parameters(entry_points.begin()->second);
    return *(loaded_[{source, name}] =
                 std::make_unique<Loaded>(std::move(entry_points), std::move(sizes)));
  } catch (const SourceError& error) {
    throw ArgumentError{fmt::format("Kernel {}: {}", name, error.log)};
  }
}

}  // namespace spillway::kernels::cuda
