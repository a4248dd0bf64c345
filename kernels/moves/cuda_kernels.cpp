#include <bitset>

#include "device/cuda/cuda_stream.hpp"
#include "kernels/families.hpp"
#include "kernels/moves/boxes.hpp"
#include "kernels/moves/cuda_moves.hpp"
#include "kernels/moves/parts.hpp"

namespace spillway::kernels::moves {
namespace {

class CudaMerge final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return MergeProblem::kernel_name; }
  [[nodiscard]] std::size_t batch_limit() const override { return 64; }

  /// Merges share a launch only if they are of one size, since each gets the grid of the largest.
  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    std::bitset<largest_batch> taken;
    for (std::size_t first = 0; first < batch.size(); ++first) {
      if (taken.test(first)) continue;
      const auto& leader = batch[first].arguments_as<MergeProblem>();
      cuda::Merges merges(static_cast<device::CudaStream&>(stream).native(), leader.kind);
      for (std::size_t i = first; i < batch.size(); ++i) {
        const auto& problem = batch[i].arguments_as<MergeProblem>();
        if (problem.kind != leader.kind || problem.cells != leader.cells) continue;
        const PartAddresses parts(batch[i]);
        merges.add_in_pairs({batch[i].outputs[0], problem.divisor, static_cast<int>(parts.size()),
                             static_cast<int>(problem.cells), problem.finish},
                            parts.data(), problem.slots);
        taken.set(i);
      }
      merges.flush();
    }
  }
};

class CudaGather final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return GatherProblem::kernel_name; }

  [[nodiscard]] std::size_t batch_limit() const override { return 64; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    const auto type_of = [](const device::Launch& job) {
      return job.arguments_as<GatherProblem>().type;
    };
    for (auto job = batch.begin(); job != batch.end();) {
      const ElementType type = type_of(*job);
      cuda::Copies copies(static_cast<device::CudaStream&>(stream).native(), type);
      for (; job != batch.end() && type_of(*job) == type; ++job) add_copies(*job, copies);
      copies.flush();
    }
  }

 private:
  static void add_copies(const device::Launch& job, cuda::Copies& copies) {
    const auto& problem = job.arguments_as<GatherProblem>();
    const std::size_t cell_bytes = size_of(problem.type);
    for (std::size_t i = 0; i < problem.copies.size(); ++i) {
      const GatherProblem::Copy& copy = problem.copies[i];
      if (copy.overwrites) copies.flush();
      copies.add({job.inputs[i] + copy.from.offset * cell_bytes,
                  job.outputs[0] + copy.to_offset * cell_bytes, copy.from.row, copy.from.col,
                  problem.output_cols, copy.rows, copy.cols});
    }
  }
};

}  // namespace

void add_cuda_kernels(Registry& registry, device::ContextPool& /*pool*/) {
  registry.add<MergeProblem>(std::make_shared<CudaMerge>());
  registry.add<GatherProblem>(std::make_shared<CudaGather>());
  registry.add<BoxProblem>(make_cuda_boxes());
}

}  // namespace spillway::kernels::moves
