#include <algorithm>

#include "device/sizes.hpp"
#include "kernels/families.hpp"
#include "kernels/machine/cpu_kernel.hpp"
#include "kernels/moves/boxes.hpp"
#include "kernels/moves/cpu_moves.hpp"
#include "kernels/moves/parts.hpp"

namespace spillway::kernels::moves {
namespace {

class CpuMerge final : public cpu::CpuKernel<> {
 public:
  [[nodiscard]] std::string_view name() const override { return MergeProblem::kernel_name; }

 private:
  [[nodiscard]] std::size_t steps(const device::Launch& launch) const override {
    const auto& problem = launch.arguments_as<MergeProblem>();
    return 4 * problem.cells * (problem.parts.size() + 1);
  }

  void run(const device::Launch& launch) const override {
    const PartAddresses parts(launch);
    cpu::merge_in_pairs(launch.arguments_as<MergeProblem>(), {parts.data(), parts.size()},
                        launch.outputs[0]);
  }
};

class CpuGather final : public cpu::CpuKernel<> {
 public:
  [[nodiscard]] std::string_view name() const override { return GatherProblem::kernel_name; }

 private:
  [[nodiscard]] std::size_t steps(const device::Launch& launch) const override {
    std::size_t total = 0;
    for (const auto& copy : launch.arguments_as<GatherProblem>().copies) {
      total += std::size_t{4} * copy.rows * copy.cols;
    }
    return total;
  }

  void run(const device::Launch& launch) const override {
    const auto& problem = launch.arguments_as<GatherProblem>();
    for (std::size_t i = 0; i < problem.copies.size(); ++i) {
      const GatherProblem::Copy& copy = problem.copies[i];
      const Index band = std::max(64, 65536 / copy.cols);
      cpu::for_each_index(device::ceil_div<Index>(copy.rows, band), [&](std::size_t part) {
        const Index row = static_cast<Index>(part) * band;
        const Index to = copy.to_offset + row * problem.output_cols;
        Strides from = copy.from;
        from.offset += row * from.row;
        cpu::copy_cells(problem.type, launch.outputs[0] + to * size_of(problem.type),
                        problem.output_cols, launch.inputs[i], from,
                        std::min(band, copy.rows - row), copy.cols);
      });
    }
  }
};

}  // namespace

void add_cpu_kernels(Registry& registry) {
  registry.add<MergeProblem>(std::make_shared<CpuMerge>());
  registry.add<GatherProblem>(std::make_shared<CpuGather>());
  registry.add<BoxProblem>(make_cpu_boxes());
}

}  // namespace spillway::kernels::moves
