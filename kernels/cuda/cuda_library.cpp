#include "kernels/cuda/cuda_library.hpp"

#include <utility>

#include "device/cuda/cuda_stream.hpp"
#include "kernels/array/calls.hpp"
#include "kernels/cuda/generated_region.hpp"
#include "kernels/cuda/linear_algebra.hpp"
#include "kernels/cuda/moves.hpp"
#include "kernels/cuda/small_problems.hpp"
#include "kernels/cuda/user_kernels.hpp"
#include "kernels/cuda/workspaces.hpp"
#include "kernels/factor/calls.hpp"
#include "kernels/sparse/calls.hpp"

namespace spillway::kernels {
namespace cuda {
namespace {

cudaStream_t native(device::Stream& stream) {
  return static_cast<device::CudaStream&>(stream).native();
}

class MergeKernel final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return "merge"; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    for (const device::Launch& job : batch) {
      const auto& problem = job.arguments_as<MergeProblem>();
      launch_merge(native(stream), problem.kind,
                   {nullptr, job.outputs[0], problem.divisor, static_cast<int>(job.inputs.size()),
                    static_cast<int>(problem.cells), problem.finish},
                   job.inputs);
    }
  }
};

class GatherKernel final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return "gather"; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    for (const device::Launch& job : batch) {
      const auto& problem = job.arguments_as<GatherProblem>();
      const std::size_t cell_bytes = size_of(problem.type);
      std::vector<CopyJob> copies;
      for (std::size_t i = 0; i < problem.pieces.size(); ++i) {
        const GatherProblem::Piece& piece = problem.pieces[i];
        if (piece.overwrites)
          launch_copies(native(stream), problem.type, std::exchange(copies, {}));
        copies.push_back({job.inputs[i] + piece.from.offset * cell_bytes,
                          job.outputs[0] + piece.to_offset * cell_bytes, piece.from.row,
                          piece.from.col, problem.output_cols, piece.rows, piece.cols});
      }
      launch_copies(native(stream), problem.type, copies);
    }
  }
};

class CudaLibrary final : public Library {
 public:
  CudaLibrary(device::ContextPool& pool, const std::filesystem::path& cache_dir)
      : Library(pool),
        modules_(pool, cache_dir),
        user_kernels_(pool, modules_),
        solve_workspaces_(pool),
        factor_workspaces_(pool) {
    for (std::size_t i = 0; i < pool.size(); ++i) {
      if (pool[i].properties().compute_capability != 90) tall_product_ = nullptr;
    }
  }

  device::Call merge(const MergeProblem& problem) override { return make_call(merge_, problem); }
  device::Call product(const ProductProblem& problem) override {
    if (tall_product_ && is_tall_product(problem)) {
      return make_call(tall_product_, problem, tall_product_scratch_bytes(problem));
    }
    return make_call(product_, problem, product_scratch_bytes(problem));
  }
  device::Call gather(GatherProblem problem) override {
    return make_call(gather_, std::move(problem));
  }
  device::Call solve(const SolveProblem& problem) override {
    if (is_small_solve(problem)) {
      return make_call(small_solve_, problem, small_solve_scratch_bytes());
    }
    SolveProblem sized = problem;
    sized.workspace_bytes = solve_workspaces_.size_bytes(
        {static_cast<int>(problem.type), problem.n},
        [&](auto& handles) { return factor::cuda_workspace_bytes(handles, problem); });
    return make_call(solve_, sized,
                     factor::SolveScratch(problem).workspace + sized.workspace_bytes);
  }
  device::Call sparse(sparse::Problem problem) override { return sparse_.call(std::move(problem)); }
  device::Call array(const array::Problem& problem) override { return array_.call(problem); }
  device::Call group_sums(const array::SumGroups& problem) override { return array_.call(problem); }
  device::Call factor(factor::Problem problem) override {
    problem.workspace_bytes = factor_workspaces_.size_bytes(
        {static_cast<int>(problem.routine), static_cast<int>(problem.type), problem.rows,
         problem.cols, problem.forms_q ? 1 : 0},
        [&](auto& handles) { return factor::cuda_workspace_bytes(handles, problem); });
    return factor_.call(problem);
  }
  [[nodiscard]] Index qr_rows_per_epsilon() const override { return 2048; }
  const UserKernel& user_kernel(const std::string& source, const std::string& name) override {
    return user_kernels_.load(source, name);
  }

 private:
  std::unique_ptr<Region> make_region(const Program& program) override {
    return make_generated_region(program, modules_);
  }

  Modules modules_;
  UserKernels user_kernels_;
  std::shared_ptr<const device::Kernel> merge_ = std::make_shared<MergeKernel>();
  std::shared_ptr<const device::Kernel> gather_ = std::make_shared<GatherKernel>();
  std::shared_ptr<const device::Kernel> product_ = make_product_kernel();
  std::shared_ptr<const device::Kernel> solve_ = factor::make_cuda_solve_kernel();
  std::shared_ptr<const device::Kernel> tall_product_ = make_tall_product_kernel();
  std::shared_ptr<const device::Kernel> small_solve_ = make_small_solve_kernel();
  sparse::Calls sparse_{sparse::make_cuda_kernel};
  array::Calls array_{array::make_cuda_kernel, array::make_cuda_group_sums()};
  factor::Calls factor_{factor::make_cuda_kernel};
  Workspaces solve_workspaces_, factor_workspaces_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Library> make_cuda_library(device::ContextPool& pool,
                                           const std::filesystem::path& cache_dir) {
  return std::make_unique<cuda::CudaLibrary>(pool, cache_dir);
}

}  // namespace spillway::kernels
