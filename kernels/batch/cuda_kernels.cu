// Some lanes of a warp take each matrix of a batch. Products go to cuBLAS unless they are plain.
#include <cublas_v2.h>

#include <algorithm>

#include "kernels/batch/routines.hpp"
#include "kernels/families.hpp"
#include "kernels/machine/cuda_blas.hpp"
#include "kernels/machine/cuda_machine.cuh"
#include "kernels/product/blas_operand.hpp"

namespace spillway::kernels::batch {
namespace {

using device::CudaStream;

constexpr int most_threads = 128;

/// So many neighbouring lanes, a power of two.
struct Lanes {
  int size, own;
  unsigned mask;

  template <class Body>
  __device__ void each(int count, const Body& body) const {
    __syncwarp(mask);
    for (int i = own; i < count; i += size) body(i);
    __syncwarp(mask);
  }

  template <class Number, class Of>
  __device__ Number greatest(int count, Number least, const Of& of) const {
    each(count, [&](int i) {
      const Number its = of(i);
      if (its > least) least = its;
    });
    for (int distance = size / 2; distance > 0; distance /= 2) {
      const Number other = __shfl_xor_sync(mask, least, distance);
      if (other > least) least = other;
    }
    return least;
  }
};

/// A thread block is a team across, and a matrix down.
template <Routine Kind, class T>
__global__ void __launch_bounds__(most_threads)
    factor_each(const __grid_constant__ Job job, const __grid_constant__ Probe probe,
                int room_bytes) {
  extern __shared__ double rooms[];
  const Index place = Index{blockIdx.x} * blockDim.y + threadIdx.y;
  if (place >= job.problem.count) return;
  const Lanes team{static_cast<int>(blockDim.x), static_cast<int>(threadIdx.x),
                   ~0U >> (32 - blockDim.x) << (threadIdx.y * blockDim.x % 32)};
  factor_item<Kind, T>(team, job, place,
                       reinterpret_cast<std::byte*>(rooms) + threadIdx.y * room_bytes, probe.cells);
}

class CudaFactorKernel final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return Factor::kernel_name; }

  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    for (const Launch& its : batch) {
      const Job job = job_of(its);
      stream.zero(job.verdict, sizeof(Int));
      with_routine(job.problem, [&](auto routine, auto cell) {
        start<decltype(routine)::value, decltype(cell)>(static_cast<CudaStream&>(stream), job);
      });
    }
    device::check(cudaGetLastError(), name());
  }

 private:
  template <Routine Kind, class T>
  void start(CudaStream& stream, const Job& job) const {
    const auto room_bytes = static_cast<int>(job.problem.room_bytes());
    int lanes = 1;
    while (lanes < 32 && lanes < std::max(job.problem.rows, job.problem.cols)) lanes *= 2;
    const int teams = std::min(most_threads / lanes, 48 * 1024 / room_bytes);
    const auto blocks = static_cast<unsigned>(device::ceil_div<Index>(job.problem.count, teams));
    factor_each<Kind, T><<<blocks, dim3(lanes, teams), teams * room_bytes, stream.native()>>>(
        job, probe_, room_bytes);
  }

  Probe probe_;
};

template <class T, class Result>
void multiply_plainly(CudaStream& stream, const Launch& job) {
  const Product problem = job.arguments_as<Product>();
  const T* const left = as<T>(job.inputs[0]);
  const T* const right = as<T>(job.inputs[1]);
  Result* const result = as<Result>(job.outputs[0]);
  CudaMachine{&stream}.each(
      problem.count * problem.m * problem.n, SPILLWAY_BODY(Index cell) {
        const Index line = cell / problem.n;
        multiply_cell(problem, left, right, result, line / problem.m, line % problem.m,
                      cell % problem.n);
      });
  device::check(cudaGetLastError(), Product::kernel_name);
}

std::size_t workspace_bytes(const Product& problem) {
  if (problem.is_plain()) return 0;
  return cuda::blas_workspace_bytes(size_of(problem.type) * problem.count * problem.k *
                                    std::max(problem.m, problem.n));
}

cudaDataType blas_type(ElementType type) {
  switch (type) {
    case ElementType::float16: return CUDA_R_16F;
    case ElementType::bfloat16: return CUDA_R_16BF;
    case ElementType::float32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

/// cuBLAS is column-major, so it computes the transpose: right' times left'. With a `float` result
/// it never adds partial sums in 16 bits.
template <class T, class Result>
void multiply_by_blas(CudaStream& stream, const Launch& job) {
  const auto& problem = job.arguments_as<Product>();
  const BlasOperand left(problem.left.first, problem.m, problem.k);
  const BlasOperand right(problem.right.first, problem.k, problem.n);
  const Result one = 1;
  const Result kept = problem.accumulate ? 1 : 0;
  const cudaDataType cells = blas_type(problem.type);
  cublasHandle_t blas = stream.handles().blas();
  SPILLWAY_CHECK(cublasSetWorkspace, blas, job.scratch, workspace_bytes(problem));
  SPILLWAY_CHECK(cublasGemmStridedBatchedEx_64, blas, right.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                 left.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, problem.n, problem.m, problem.k, &one,
                 as<T>(job.inputs[1]) + problem.right.first.offset, cells, right.leading,
                 problem.right.step, as<T>(job.inputs[0]) + problem.left.first.offset, cells,
                 left.leading, problem.left.step, &kept, job.outputs[0],
                 blas_type(arithmetic_type(problem.type)), problem.n, Index{problem.m} * problem.n,
                 problem.count, sizeof(Result) == 4 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F,
                 CUBLAS_GEMM_DEFAULT);
}

class CudaProductKernel final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return Product::kernel_name; }

  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    for (const Launch& job : batch) {
      const auto& problem = job.arguments_as<Product>();
      with_product_types(problem.type, [&](auto cell, auto total) {
        using T = decltype(cell);
        using Result = decltype(total);
        (problem.is_plain() ? multiply_plainly<T, Result>
                            : multiply_by_blas<T, Result>)(static_cast<CudaStream&>(stream), job);
      });
    }
  }
};

}  // namespace

void add_cuda_kernels(Registry& registry, device::ContextPool& /*pool*/) {
  registry.add<Product>([kernel = std::make_shared<CudaProductKernel>()](const Product& problem) {
    return make_call(kernel, problem, workspace_bytes(problem));
  });
  add_factor_kernel(registry, std::make_shared<CudaFactorKernel>());
}

}  // namespace spillway::kernels::batch
