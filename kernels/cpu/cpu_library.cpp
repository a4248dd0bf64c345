#include "kernels/cpu/cpu_library.hpp"

#include <algorithm>
#include <spillway/errors.hpp>

#include "device/sizes.hpp"
#include "kernels/array/calls.hpp"
#include "kernels/cpu/blas.hpp"
#include "kernels/cpu/cpu_kernel.hpp"
#include "kernels/cpu/linear_algebra.hpp"
#include "kernels/cpu/moves.hpp"
#include "kernels/cpu/strips.hpp"
#include "kernels/factor/calls.hpp"
#include "kernels/sparse/calls.hpp"

namespace spillway::kernels {
namespace cpu {
namespace {

class MergeKernel final : public CpuKernel<> {
 public:
  [[nodiscard]] std::string_view name() const override { return "merge"; }

 private:
  void run(const device::Launch& launch) const override {
    merge_parts(launch.arguments_as<MergeProblem>(), launch.inputs, launch.outputs[0]);
  }
};

class GatherKernel final : public CpuKernel<> {
 public:
  [[nodiscard]] std::string_view name() const override { return "gather"; }

 private:
  void run(const device::Launch& launch) const override {
    const auto& problem = launch.arguments_as<GatherProblem>();
    for (std::size_t i = 0; i < problem.pieces.size(); ++i) {
      const GatherProblem::Piece& piece = problem.pieces[i];
      const Index band = std::max(32, 65536 / piece.cols);
      for_each_index(device::ceil_div<Index>(piece.rows, band), [&](std::size_t part) {
        const Index row = static_cast<Index>(part) * band;
        const Index to = piece.to_offset + row * problem.output_cols;
        Strides from = piece.from;
        from.offset += row * from.row;
        copy_cells(problem.type, launch.outputs[0] + to * size_of(problem.type),
                   problem.output_cols, launch.inputs[i], from, std::min(band, piece.rows - row),
                   piece.cols);
      });
    }
  }
};

class CpuLibrary final : public Library {
 public:
  using Library::Library;

  device::Call merge(const MergeProblem& problem) override { return make_call(merge_, problem); }
  device::Call product(const ProductProblem& problem) override {
    return make_call(product_, problem, product_scratch_bytes(problem));
  }
  device::Call gather(GatherProblem problem) override {
    return make_call(gather_, std::move(problem));
  }
  device::Call solve(const SolveProblem& problem) override {
    return make_call(solve_, problem, factor::SolveScratch(problem).workspace);
  }
  device::Call sparse(sparse::Problem problem) override { return sparse_.call(std::move(problem)); }
  device::Call array(const array::Problem& problem) override { return array_.call(problem); }
  device::Call group_sums(const array::SumGroups& problem) override { return array_.call(problem); }
  device::Call factor(factor::Problem problem) override {
    problem.workspace_bytes = factor::cpu_workspace_bytes(problem);
    return factor_.call(problem);
  }
  [[nodiscard]] Index qr_rows_per_epsilon() const override { return 8; }
  const UserKernel& user_kernel(const std::string& /*source*/, const std::string& name) override {
    throw DeviceError{"Kernel " + name +
                      ": CUDA source needs a GPU, and this runtime is on the CPU"};
  }

 private:
  std::unique_ptr<Region> make_region(const Program& program) override {
    return make_strip_region(program);
  }

  BlasSession blas_;
  std::shared_ptr<const device::Kernel> merge_ = std::make_shared<MergeKernel>();
  std::shared_ptr<const device::Kernel> gather_ = std::make_shared<GatherKernel>();
  std::shared_ptr<const device::Kernel> product_ = make_product_kernel();
  std::shared_ptr<const device::Kernel> solve_ = factor::make_cpu_solve_kernel();
  sparse::Calls sparse_{sparse::make_cpu_kernel};
  array::Calls array_{array::make_cpu_kernel, array::make_cpu_group_sums()};
  factor::Calls factor_{factor::make_cpu_kernel};
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Library> make_cpu_library(device::ContextPool& pool) {
  return std::make_unique<cpu::CpuLibrary>(pool);
}

}  // namespace spillway::kernels
