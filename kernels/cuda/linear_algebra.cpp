#include "kernels/cuda/linear_algebra.hpp"

#include <cublas_v2.h>

#include <algorithm>

#include "device/context.hpp"
#include "device/cuda/cuda_stream.hpp"
#include "device/sizes.hpp"
#include "kernels/blas_operand.hpp"
#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/hopper_product.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::cuda {
namespace {

using device::ceil_div;
using device::CudaStream;

/// Whether our own kernel can take a product, and has enough whole tiles to beat cuBLAS at it.
bool suits_hopper_kernel(const ProductProblem& problem, const device::DeviceProperties& gpu) {
  constexpr Index side = HopperProduct::tile_side;
  constexpr int shortest_k = 1024;
  if (gpu.compute_capability != 90 || problem.type != ElementType::float64) return false;
  const BlasOperand left(problem.left, problem.m, problem.k);
  const BlasOperand right(problem.right, problem.k, problem.n);
  const bool even =
      (problem.left.offset | problem.right.offset | left.leading | right.leading | problem.n) % 2 ==
      0;
  const Index tiles = ceil_div<Index>(problem.m, side) * ceil_div<Index>(problem.n, side);
  const Index slots = ceil_div<Index>(tiles, gpu.processors) * gpu.processors;
  return even && !right.transposed && problem.k >= shortest_k &&
         100 * Index{problem.m} * problem.n >= 93 * slots * side * side;
}

void multiply_on_hopper(CudaStream& stream, const device::Launch& job) {
  const auto& problem = job.arguments_as<ProductProblem>();
  const BlasOperand left(problem.left, problem.m, problem.k);
  launch_hopper_product(stream.native(),
                        {reinterpret_cast<const double*>(job.inputs[0]) + problem.left.offset,
                         reinterpret_cast<const double*>(job.inputs[1]) + problem.right.offset,
                         reinterpret_cast<double*>(job.outputs[0]), left.leading,
                         BlasOperand(problem.right, problem.k, problem.n).leading, problem.m,
                         problem.n, problem.k, left.transposed, problem.accumulate},
                        stream.context().properties().processors);
}

class ProductKernel final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return "matmul"; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    for (const device::Launch& job : batch) {
      const auto& problem = job.arguments_as<ProductProblem>();
      if (suits_hopper_kernel(problem, stream.context().properties())) {
        multiply_on_hopper(static_cast<CudaStream&>(stream), job);
        continue;
      }
      cublasHandle_t blas = static_cast<CudaStream&>(stream).handles().blas();
      SPILLWAY_CHECK(cublasSetWorkspace, blas, job.scratch, product_scratch_bytes(problem));
      with_real_type(problem.type, [&]<class T>(T) {
        device::check(multiply<T>(for_type<T>(cublasSgemm_64, cublasDgemm_64), blas, job),
                      for_type<T>("cublasSgemm", "cublasDgemm"));
      });
    }
  }

 private:
  /// cuBLAS is column-major, so it computes the transpose: right' times left'.
  template <class T, class Gemm>
  static cublasStatus_t multiply(Gemm gemm, cublasHandle_t blas, const device::Launch& job) {
    const auto& problem = job.arguments_as<ProductProblem>();
    const BlasOperand left(problem.left, problem.m, problem.k);
    const BlasOperand right(problem.right, problem.k, problem.n);
    const T one = 1;
    const T kept = problem.accumulate ? 1 : 0;
    return gemm(blas, right.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                left.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, problem.n, problem.m, problem.k, &one,
                reinterpret_cast<const T*>(job.inputs[1]) + problem.right.offset, right.leading,
                reinterpret_cast<const T*>(job.inputs[0]) + problem.left.offset, left.leading,
                &kept, reinterpret_cast<T*>(job.outputs[0]), problem.n);
  }
};

}  // namespace

std::shared_ptr<const device::Kernel> make_product_kernel() {
  return std::make_shared<ProductKernel>();
}

std::size_t product_scratch_bytes(const ProductProblem& problem) {
  return blas_workspace_bytes(size_of(problem.type) * problem.k * std::max(problem.m, problem.n));
}

}  // namespace spillway::kernels::cuda
