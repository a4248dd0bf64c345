#include "kernels/fused/cuda/tiles/region.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <span>

#include "device/cuda/cuda_stream.hpp"
#include "device/sizes.hpp"
#include "kernels/fused/cuda/chunk_merges.hpp"
#include "kernels/fused/cuda/region_job.hpp"
#include "kernels/fused/cuda/tiles/emitter.hpp"
#include "kernels/product/problems.hpp"
#include "kernels/product/tiles/launches.hpp"

namespace spillway::kernels::cuda {
namespace {

/// Its scratch has the partial results of its chunks, and then the packed operands.
class TiledKernel final : public device::Kernel {
 public:
  TiledKernel(TilePlanner planner, int shared_bytes, Modules::Pending& module)
      : planner_(std::move(planner)),
        shared_bytes_(shared_bytes),
        name_(planner_.program().describe()),
        module_(&module),
        cell_bytes_(planner_.program().input_cell_bytes()) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::size_t batch_limit() const override { return planner_.jobs_per_table(); }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    auto& gpu = static_cast<device::CudaStream&>(stream);
    const std::vector<std::vector<Packing>> packings = pack(gpu, batch);
    alignas(16) std::array<std::byte, table_bytes> table{};
    int most_chunks = 1;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto& chunks = batch[i].arguments_as<ChunkedProblem>();
      most_chunks = std::max(most_chunks, chunks.row_chunks() * chunks.col_chunks());
      write_job(&table.at(i * planner_.job_bytes()), batch[i], packings, i);
    }
    const device::DeviceProperties& card = gpu.context().properties();
    cudaKernel_t kernel = module_->entry_points().at(card.compute_capability);
    SPILLWAY_CHECK(cudaKernelSetAttributeForDevice, kernel,
                   cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes_, card.ordinal);
    void* parameter = table.data();
    SPILLWAY_CHECK(cudaLaunchKernel, static_cast<const void*>(kernel),
                   dim3(most_chunks, batch.size()), dim3(TileShape::threads + TileShape::feeders),
                   &parameter, shared_bytes_, gpu.native());
    merge_chunks(gpu, planner_.program(), batch);
  }

 private:
  [[nodiscard]] TileOperand operand_of(const device::Launch& job, std::size_t input) const {
    const Strides& strides = job.arguments_as<ChunkedProblem>().problem().inputs[input];
    return {job.inputs[input] + strides.offset * cell_bytes_[input], static_cast<int>(strides.row),
            static_cast<int>(strides.col)};
  }

  /// For each packed input, that of each job.
  std::vector<std::vector<Packing>> pack(device::CudaStream& gpu,
                                         const std::vector<device::Launch>& batch) const {
    std::vector<std::vector<Packing>> all(planner_.packed_count());
    std::vector<PackedInput> inputs;
    for (const device::Launch& job : batch) {
      const auto& chunks = job.arguments_as<ChunkedProblem>();
      std::byte* to = job.scratch + chunks.scratch_bytes();
      inputs = planner_.packed_inputs(chunks.problem());
      for (std::size_t i = 0; const PackedInput& its : inputs) {
        all[i++].push_back({operand_of(job, its.input), to, its.inner, its.cols});
        to += its.size_bytes();
      }
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
      pack_right_operands(gpu.native(), inputs[i].shape, all[i]);
    }
    return all;
  }

  void write_job(std::byte* to, const device::Launch& job,
                 const std::vector<std::vector<Packing>>& packings, std::size_t index) const {
    const auto put = [&](const auto& field) {
      to = std::ranges::copy(std::as_bytes(std::span(&field, 1)), to).out;
    };
    const auto& chunks = job.arguments_as<ChunkedProblem>();
    const RegionProblem& problem = chunks.problem();
    put(TileFrame{problem.row_origin, problem.col_origin, problem.rows, problem.cols, problem.inner,
                  chunks.chunk_rows(), chunks.chunk_cols(), chunks.row_chunks(),
                  chunks.col_chunks(), chunks.finished_by_chunks()});
    for (std::size_t i = 0; i < cell_bytes_.size(); ++i) put(operand_of(job, i));
    for (std::size_t i = 0; i < job.outputs.size(); ++i) {
      put(TileOutput{chunks.destination(job, i), problem.widths.empty() ? 0 : problem.widths[i]});
    }
    for (const std::vector<Packing>& input : packings) put(input[index].to);
    for (std::size_t i = 0; i < planner_.program().scalar_count; ++i) put((*job.parameters)[i]);
  }

  TilePlanner planner_;
  int shared_bytes_;
  std::string name_;
  Modules::Pending* module_;
  std::vector<std::size_t> cell_bytes_;
};

class TiledRegion final : public Region {
 public:
  TiledRegion(const Program& program, Modules& modules) : planner_(program), modules_(&modules) {}

  device::Call call(RegionProblem problem) override {
    std::size_t packed_bytes = 0;
    for (const PackedInput& its : planner_.packed_inputs(problem)) packed_bytes += its.size_bytes();
    auto kernel = kernel_for(planner_.variant(problem));
    ChunkedProblem chunks = planner_.chunks(std::move(problem));
    const std::size_t scratch_bytes = chunks.scratch_bytes() + packed_bytes;
    return make_call(std::move(kernel), std::move(chunks), scratch_bytes);
  }

 private:
  std::shared_ptr<const device::Kernel> kernel_for(const TileVariant& variant) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const device::Kernel>& kernel = kernels_[variant];
    if (!kernel) {
      kernel = std::make_shared<TiledKernel>(
          planner_, planner_.shared_bytes(variant),
          modules_->start(emit_tiles(planner_, variant), region_entry));
    }
    return kernel;
  }

  TilePlanner planner_;
  Modules* modules_;
  std::mutex mutex_;
  std::map<TileVariant, std::shared_ptr<const device::Kernel>> kernels_;
};

class StoredProduct final : public Region {
 public:
  explicit StoredProduct(const Registry& compiled) : compiled_(&compiled) {}

  device::Call call(RegionProblem problem) override {
    return compiled_->call(ProductProblem{.type = ElementType::float32,
                                          .m = problem.rows,
                                          .n = problem.cols,
                                          .k = problem.inner,
                                          .left = problem.inputs[0],
                                          .right = problem.inputs[1],
                                          .is_tiled = true});
  }

 private:
  const Registry* compiled_;
};

}  // namespace

std::unique_ptr<Region> make_tiled_region(const Program& program, Modules& modules,
                                          const Registry& compiled) {
  if (program.instructions.size() == 1 && program.instructions[0].type == ElementType::float32 &&
      program.outputs.size() == 1 && program.ends_in(Sink::store) && program.adjustments.empty()) {
    return std::make_unique<StoredProduct>(compiled);
  }
  return std::make_unique<TiledRegion>(program, modules);
}

}  // namespace spillway::kernels::cuda
