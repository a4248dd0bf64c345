#include "kernels/fused/cuda/generated_region.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <span>

#include "device/cuda/cuda_stream.hpp"
#include "device/sizes.hpp"
#include "kernels/fused/cuda/chunk_merges.hpp"
#include "kernels/fused/cuda/emitter.hpp"
#include "kernels/fused/cuda/region_table.hpp"
#include "kernels/fused/pairwise.hpp"

namespace spillway::kernels::cuda {
namespace {

class GeneratedKernel final : public device::Kernel {
 public:
  GeneratedKernel(Program program, const Variant& variant, Modules& modules,
                  std::size_t shared_bytes)
      : program_(std::move(program)),
        name_(program_.describe()),
        module_(&modules.start(emit_region(program_, variant), region_entry)),
        shared_bytes_(shared_bytes),
        layout_(program_, variant.quartered) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::size_t batch_limit() const override { return largest_batch; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    auto& gpu = static_cast<device::CudaStream&>(stream);
    const void* kernel = module_->entry_points().at(gpu.context().properties().compute_capability);
    // Even shares, so that no launch is left too small to fill the device.
    const std::size_t share = device::ceil_div(batch.size(), layout_.tables_for(batch));
    for (std::span<const device::Launch> left(batch); !left.empty();) {
      RegionTable table;
      const std::size_t count = layout_.fill(table, left.first(std::min(share, left.size())));
      void* parameter = table.bytes.data();
      SPILLWAY_CHECK(cudaLaunchKernel, kernel, dim3(table.most_chunks, count), dim3(region_threads),
                     &parameter, shared_bytes_, gpu.native());
      left = left.subspan(count);
    }
    merge_chunks(gpu, program_, batch);
  }

 private:
  Program program_;
  std::string name_;
  Modules::Pending* module_;
  std::size_t shared_bytes_;
  TableLayout layout_;
};

class GeneratedRegion final : public Region {
 public:
  GeneratedRegion(const Program& program, Modules& modules)
      : program_(program), planner_(program), modules_(&modules) {
    if (const auto other = turned(program)) turned_ = make_generated_region(*other, modules);
  }

  device::Call call(RegionProblem problem) override {
    // With a shorter side, most threads would be idle.
    if (turned_ && std::min(problem.rows, problem.cols) >= 128 && problem.quarters.empty()) {
      return turned_->call(turned(std::move(problem)));
    }
    const Variant variant = planner_.variant(problem);
    const int chunk_rows = planner_.chunk_rows(variant.geometry, problem);
    ChunkedProblem chunks(program_, std::move(problem), chunk_rows, variant.geometry.chunk_cols());
    const std::size_t scratch_bytes = chunks.scratch_bytes();
    return make_call(kernel_for(variant), std::move(chunks), scratch_bytes);
  }

 private:
  std::shared_ptr<const device::Kernel> kernel_for(const Variant& variant) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const device::Kernel>& kernel = kernels_[variant];
    if (!kernel) {
      kernel = std::make_shared<GeneratedKernel>(program_, variant, *modules_,
                                                 planner_.shared_bytes(variant));
    }
    return kernel;
  }

  Program program_;
  GeometryPlanner planner_;
  Modules* modules_;
  std::unique_ptr<Region> turned_;
  std::mutex mutex_;
  std::map<Variant, std::shared_ptr<const device::Kernel>> kernels_;
};

}  // namespace

std::unique_ptr<Region> make_generated_region(const Program& program, Modules& modules) {
  return std::make_unique<GeneratedRegion>(program, modules);
}

}  // namespace spillway::kernels::cuda
