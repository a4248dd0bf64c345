// The CPU's layers that are made of matrix products. Each call is done when it returns.
#pragma once

#include <cblas.h>

#include "kernels/machine/cpu_blas.hpp"
#include "kernels/machine/cpu_machine.hpp"
#include "kernels/nn/problems.hpp"

namespace spillway::kernels::nn {

// For `float` and `double`.
template <class T>
void run(CpuMachine& machine, const Convolution& problem, const Launch& launch);
template <class T>
void run(CpuMachine& machine, const Lstm& problem, const Launch& launch);

std::size_t scratch_bytes(const Convolution& problem);
std::size_t scratch_bytes(const Lstm& problem);

/// Row-major cells whose rows are `pitch` apart.
template <class T>
struct Factor {
  const T* cells;
  Index pitch;
  bool transposed = false;
};

/// Writes the m x n product of factors with k terms to `result`, or adds it.
template <class T>
void multiply(Index m, Index n, Index k, Factor<T> left, Factor<T> right, T* result, Index pitch,
              bool adds) {
  const cpu::BlasTurn turn;
  for_type<T>(cblas_sgemm, cblas_dgemm)(CblasRowMajor, left.transposed ? CblasTrans : CblasNoTrans,
                                        right.transposed ? CblasTrans : CblasNoTrans, m, n, k, 1,
                                        left.cells, left.pitch, right.cells, right.pitch,
                                        adds ? 1 : 0, result, pitch);
}

}  // namespace spillway::kernels::nn
