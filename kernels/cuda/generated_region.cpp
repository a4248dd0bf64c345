#include "kernels/cuda/generated_region.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <span>

#include "device/cuda/cuda_stream.hpp"
#include "device/sizes.hpp"
#include "kernels/chunks.hpp"
#include "kernels/cuda/emitter.hpp"
#include "kernels/cuda/moves.hpp"
#include "kernels/cuda/region_job.hpp"

namespace spillway::kernels::cuda {
namespace {

class TableWriter {
 public:
  template <class T>
  void append(const T& field) {
    std::memcpy(bytes_.data() + size_, &field, sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    size_ += sizeof(T);                                     // NOLINT(bugprone-sizeof-expression)
  }
  [[nodiscard]] void* data() { return bytes_.data(); }

 private:
  alignas(16) std::array<std::byte, table_bytes> bytes_{};
  std::size_t size_ = 0;
};

class GeneratedKernel final : public device::Kernel {
 public:
  GeneratedKernel(Program program, EntryPoints entry_points, std::size_t shared_bytes)
      : program_(std::move(program)),
        name_(program_.describe()),
        entry_points_(std::move(entry_points)),
        shared_bytes_(shared_bytes),
        cell_bytes_(program_.input_count) {
    for (const Instruction& step : program_.instructions) {
      if (step.code == Code::load) cell_bytes_[step.slot] = size_of(step.type);
      if (step.code == Code::product) std::fill_n(&cell_bytes_[step.slot], 2, size_of(step.type));
    }
  }

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::size_t batch_limit() const override { return largest_batch; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    auto& gpu = static_cast<device::CudaStream&>(stream);
    // Even shares, so that no launch is left too small to fill the device.
    const std::size_t launches = device::ceil_div(batch.size(), jobs_per_launch(program_));
    const std::size_t share = device::ceil_div(batch.size(), launches);
    for (std::size_t first = 0; first < batch.size(); first += share) {
      launch_table(gpu, std::span(batch).subspan(first, std::min(share, batch.size() - first)));
    }
    for (std::size_t output = 0; output < program_.outputs.size(); ++output) {
      merge_chunks(gpu, batch, output);
    }
  }

 private:
  void launch_table(device::CudaStream& stream, std::span<const device::Launch> jobs) const {
    TableWriter table;
    dim3 grid(1, jobs.size());
    for (const device::Launch& job : jobs) {
      const auto& chunks = job.arguments_as<ChunkedProblem>();
      const RegionProblem& problem = chunks.problem();
      const int count = chunks.row_chunks() * chunks.col_chunks();
      grid.x = std::max<unsigned>(grid.x, count);
      table.append(RegionFrame{problem.rows, problem.cols, chunks.chunk_rows(), chunks.col_chunks(),
                               count, chunks.finished_by_chunks(), problem.row_origin,
                               problem.col_origin});
      for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
        const Strides& input = problem.inputs[i];
        table.append(RegionInput{job.inputs[i] + input.offset * cell_bytes_[i],
                                 static_cast<int>(input.row), static_cast<int>(input.col)});
      }
      for (std::size_t i = 0; i < job.outputs.size(); ++i) table.append(chunks.destination(job, i));
      for (const std::uint64_t scalar : *problem.scalars) table.append(scalar);
    }
    const void* kernel = entry_points_.at(stream.context().properties().compute_capability);
    void* parameter = table.data();
    SPILLWAY_CHECK(cudaLaunchKernel, kernel, grid, dim3(region_threads), &parameter, shared_bytes_,
                   stream.native());
  }

  void merge_chunks(device::CudaStream& stream, std::span<const device::Launch> batch,
                    std::size_t output) const {
    std::vector<MergeJob> jobs;
    for (const device::Launch& job : batch) {
      const auto& chunks = job.arguments_as<ChunkedProblem>();
      if (!chunks.needs_merge(output)) continue;
      const ChunkMerge merge = chunks.merge(program_, job, output);
      jobs.push_back({merge.parts, merge.to, merge.problem.divisor, merge.count,
                      static_cast<int>(merge.problem.cells), merge.problem.finish});
    }
    launch_merges(stream.native(), program_.part_kind(program_.outputs[output]), jobs);
  }

  Program program_;
  std::string name_;
  EntryPoints entry_points_;
  std::size_t shared_bytes_;
  std::vector<std::size_t> cell_bytes_;
};

class GeneratedRegion final : public Region {
 public:
  GeneratedRegion(const Program& program, Modules& modules)
      : program_(program), planner_(program), modules_(&modules) {}

  device::Call call(RegionProblem problem) override {
    const Variant variant = planner_.variant(problem);
    const int chunk_rows = planner_.chunk_rows(variant.geometry, problem);
    ChunkedProblem chunks(program_, std::move(problem), chunk_rows, variant.geometry.chunk_cols());
    const std::size_t scratch_bytes = chunks.scratch_bytes();
    return make_call(kernel_for(variant), std::move(chunks), scratch_bytes);
  }

 private:
  /// Threads that want the same program wait for one compilation; other programs compile meanwhile.
  std::shared_ptr<const device::Kernel> kernel_for(const Variant& variant) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const device::Kernel>& kernel = kernels_[variant];
    if (!kernel) {
      kernel = std::make_shared<GeneratedKernel>(
          program_, modules_->load(emit_region(program_, variant), region_entry),
          planner_.shared_bytes());
    }
    return kernel;
  }

  Program program_;
  GeometryPlanner planner_;
  Modules* modules_;
  std::mutex mutex_;
  std::map<Variant, std::shared_ptr<const device::Kernel>> kernels_;
};

}  // namespace

std::unique_ptr<Region> make_generated_region(const Program& program, Modules& modules) {
  return std::make_unique<GeneratedRegion>(program, modules);
}

}  // namespace spillway::kernels::cuda
