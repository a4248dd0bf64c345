// Solves that fit a thread block's shared memory, many to a launch.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <vector>

#include "kernels/factor/scaling.hpp"
#include "kernels/strides.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels::cuda {

/// a (n x n) times x = b (n x k). It writes x's transpose, and a `factor::Verdict`.
struct SmallSolve {
  static constexpr std::size_t per_launch = 32;

  const std::byte* a;
  const std::byte* b;
  std::byte* x;
  int* verdict;
  Strides a_strides, b_strides;
  double tolerance;
  int n, k;
  ElementType type;

  /// A column of sums; both operands and a probe side by side, in rows of an odd length; a column
  /// of multipliers; and the exponents of the scalings and of the right sides.
  static std::size_t shared_bytes(ElementType type, std::size_t n, std::size_t k) {
    return n * (sizeof(double) + (((n + k + 1) | 1U) + 1) * size_of(type)) +
           (n * 3 * factor::scalings + k) * sizeof(int);
  }
  static bool fits(ElementType type, std::size_t n, std::size_t k) {
    return shared_bytes(type, n, k) <= std::size_t{48} * 1024;
  }
};

/// Solves at most `per_launch` systems, with the scaling, pivoting and checks of `factor/lu.hpp`.
void launch_small_solves(cudaStream_t stream, const std::vector<SmallSolve>& solves);

}  // namespace spillway::kernels::cuda
