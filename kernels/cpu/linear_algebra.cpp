#include "kernels/cpu/linear_algebra.hpp"

#include <cblas.h>

#include <algorithm>
#include <cmath>

#include "device/sizes.hpp"
#include "kernels/blas_operand.hpp"
#include "kernels/cpu/blas.hpp"
#include "kernels/cpu/cpu_kernel.hpp"
#include "kernels/cpu/moves.hpp"
#include "kernels/solve_kernel.hpp"

// OpenBLAS holds LAPACK but installs no header for it.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void sgetrf_(const int*, const int*, float*, const int*, int*, int*);
void dgetrf_(const int*, const int*, double*, const int*, int*, int*);
void sgetrs_(const char*, const int*, const int*, const float*, const int*, const int*, float*,
             const int*, int*, std::size_t);
void dgetrs_(const char*, const int*, const int*, const double*, const int*, const int*, double*,
             const int*, int*, std::size_t);
}
// NOLINTEND(readability-identifier-naming)

namespace spillway::kernels::cpu {
namespace {

template <class T>
struct Routines;
template <>
struct Routines<float> {
  static constexpr auto gemm = cblas_sgemm;
  static constexpr auto getrf = sgetrf_;
  static constexpr auto getrs = sgetrs_;
};
template <>
struct Routines<double> {
  static constexpr auto gemm = cblas_dgemm;
  static constexpr auto getrf = dgetrf_;
  static constexpr auto getrs = dgetrs_;
};

class ProductKernel final : public CpuKernel<> {
 public:
  [[nodiscard]] std::string_view name() const override { return "matmul"; }

 private:
  void run(const device::Launch& launch) const override {
    if (launch.arguments_as<ProductProblem>().type == ElementType::float32) {
      multiply<float>(launch);
    } else {
      multiply<double>(launch);
    }
  }

  /// The tiles follow from the shape alone, so the bits do too.
  template <class T>
  static void multiply(const device::Launch& launch) {
    const auto& problem = launch.arguments_as<ProductProblem>();
    const auto even_share = [](int extent, int most) {
      return device::ceil_div(device::ceil_div(extent, device::ceil_div(extent, most)), 16) * 16;
    };
    const int tile_cols = even_share(problem.n, 512);
    const int tile_rows = even_share(problem.m, tile_cols < 64 ? 2048 : 512);
    const Index across = device::ceil_div(problem.n, tile_cols);
    const BlasOperand left(problem.left, problem.m, problem.k);
    const BlasOperand right(problem.right, problem.k, problem.n);
    const T* a = reinterpret_cast<const T*>(launch.inputs[0]) + problem.left.offset;
    const T* b = reinterpret_cast<const T*>(launch.inputs[1]) + problem.right.offset;
    T* c = reinterpret_cast<T*>(launch.outputs[0]);
    for_each_index(across * device::ceil_div(problem.m, tile_rows), [&](std::size_t tile) {
      const auto row = static_cast<int>(tile / across) * tile_rows;
      const auto col = static_cast<int>(tile % across) * tile_cols;
      const BlasTurn turn;
      Routines<T>::gemm(CblasRowMajor, left.transposed ? CblasTrans : CblasNoTrans,
                        right.transposed ? CblasTrans : CblasNoTrans,
                        std::min(tile_rows, problem.m - row), std::min(tile_cols, problem.n - col),
                        problem.k, 1, a + row * problem.left.row, static_cast<int>(left.leading),
                        b + col * problem.right.col, static_cast<int>(right.leading),
                        problem.accumulate ? 1 : 0, c + Index{row} * problem.n + col, problem.n);
    });
  }
};

std::size_t factor_bytes(const SolveProblem& problem) {
  return device::aligned(size_of(problem.type) * problem.n * problem.n);
}

class LuKernel final : public CpuKernel<SolveKernel> {
  void run(const device::Launch& launch) const override {
    const bool single = launch.arguments_as<SolveProblem>().type == ElementType::float32;
    *launch.verdict =
        std::bit_cast<std::int64_t>(single ? solve<float>(launch) : solve<double>(launch));
  }

  /// LAPACK is column-major, so it gets transposed copies.
  template <class T>
  static SolveVerdict solve(const device::Launch& launch) {
    const auto& [type, n, k, a, b] = launch.arguments_as<SolveProblem>();
    copy_cells(type, launch.scratch, n, launch.inputs[0], a.transposed(), n, n);
    copy_cells(type, launch.outputs[0], n, launch.inputs[1], b.transposed(), k, n);
    auto* factors = reinterpret_cast<T*>(launch.scratch);
    auto* x = reinterpret_cast<T*>(launch.outputs[0]);
    const auto finite = [](T cell) { return std::isfinite(cell); };
    if (!std::all_of(factors, factors + Index{n} * n, finite) ||
        !std::all_of(x, x + Index{n} * k, finite)) {
      return {.not_finite = 1};
    }
    auto* pivots = reinterpret_cast<int*>(launch.scratch + factor_bytes({type, n, k, a, b}));
    int info = 0;
    const BlasTurn turn;
    Routines<T>::getrf(&n, &n, factors, &n, pivots, &info);
    if (info == 0) Routines<T>::getrs("N", &n, &k, factors, &n, pivots, x, &n, &info, 1);
    return {.zero_pivot = info};
  }
};

}  // namespace

std::shared_ptr<const device::Kernel> make_product_kernel() {
  if (openblas_get_num_threads() != 1) openblas_set_num_threads(1);
  return std::make_shared<ProductKernel>();
}

std::shared_ptr<const device::Kernel> make_solve_kernel() { return std::make_shared<LuKernel>(); }

std::size_t solve_scratch_bytes(const SolveProblem& problem) {
  return factor_bytes(problem) + problem.n * sizeof(int);
}

}  // namespace spillway::kernels::cpu
