#include "kernels/cuda/small_problems.hpp"

#include <algorithm>

#include "device/cuda/cuda_stream.hpp"
#include "kernels/blas_operand.hpp"
#include "kernels/cuda/small_solve.hpp"
#include "kernels/cuda/tall_product.hpp"
#include "kernels/factor/calls.hpp"

namespace spillway::kernels::cuda {
namespace {

/// Without its addresses.
TallProduct shape_of(const ProductProblem& problem) {
  TallProduct product{};
  product.left_leading = BlasOperand(problem.left, problem.m, problem.k).leading;
  product.right_leading = BlasOperand(problem.right, problem.k, problem.n).leading;
  product.m = problem.m;
  product.n = problem.n;
  product.k = problem.k;
  product.symmetric = problem.symmetric;
  product.accumulate = problem.accumulate;
  // Enough to fill the card, or nearly so among other parts, while their results stay smaller than
  // the operands.
  const int enough_blocks = problem.alone ? 128 : 96;
  const int shortest = std::max(512, 2 * std::max(problem.m, problem.n));
  product.chunks = std::max(1, std::min(enough_blocks / product.tiles(), problem.k / shortest));
  return product;
}

class TallProductKernel final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return "matmul"; }
  [[nodiscard]] std::size_t batch_limit() const override { return TallProduct::per_launch; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    for (const ElementType type : {ElementType::float32, ElementType::float64}) {
      std::vector<TallProduct> products;
      for (const device::Launch& job : batch) {
        const auto& problem = job.arguments_as<ProductProblem>();
        if (problem.type != type) continue;
        TallProduct& product = products.emplace_back(shape_of(problem));
        product.left = job.inputs[0] + problem.left.offset * size_of(type);
        product.right = job.inputs[1] + problem.right.offset * size_of(type);
        product.output = job.outputs[0];
        product.parts = reinterpret_cast<double*>(job.scratch);
      }
      launch_tall_products(static_cast<device::CudaStream&>(stream).native(), type, products);
    }
  }
};

class SmallSolveKernel final : public factor::SolveKernel {
 public:
  [[nodiscard]] std::size_t batch_limit() const override { return SmallSolve::per_launch; }

  /// The first problem's scratch collects all the verdicts, so that one copy brings them back.
  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    std::byte* verdicts = batch.front().scratch;
    std::vector<SmallSolve> solves;
    solves.reserve(batch.size());
    for (const device::Launch& job : batch) {
      const auto& problem = job.arguments_as<SolveProblem>();
      solves.push_back({job.inputs[0], job.inputs[1], job.outputs[0],
                        reinterpret_cast<int*>(verdicts + solves.size() * sizeof(factor::Verdict)),
                        problem.a, problem.b, problem.tolerance, problem.n, problem.k,
                        problem.type});
    }
    launch_small_solves(static_cast<device::CudaStream&>(stream).native(), solves);
    stream.copy(batch.front().verdict, verdicts, batch.size() * sizeof(factor::Verdict));
  }
};

}  // namespace

std::shared_ptr<const device::Kernel> make_tall_product_kernel() {
  return std::make_shared<TallProductKernel>();
}

bool is_tall_product(const ProductProblem& problem) {
  constexpr int shortest_k = 512;
  return BlasOperand(problem.left, problem.m, problem.k).transposed &&
         !BlasOperand(problem.right, problem.k, problem.n).transposed && problem.k >= shortest_k &&
         (problem.symmetric || std::max(problem.m, problem.n) <= TallProduct::tile_side);
}

std::size_t tall_product_scratch_bytes(const ProductProblem& problem) {
  const int chunks = shape_of(problem).chunks;
  return chunks == 1 ? 0 : sizeof(double) * chunks * problem.m * problem.n;
}

std::shared_ptr<const device::Kernel> make_small_solve_kernel() {
  return std::make_shared<SmallSolveKernel>();
}

bool is_small_solve(const SolveProblem& problem) {
  return SmallSolve::fits(problem.type, problem.n, problem.k);
}

std::size_t small_solve_scratch_bytes() { return SmallSolve::per_launch * sizeof(factor::Verdict); }

}  // namespace spillway::kernels::cuda
