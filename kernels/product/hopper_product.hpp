// Large double products on compute capability 9.0.
//
// These run at the card's power limit, so their speed is set by the energy of a multiply-add. Tiles
// of 128 x 128, loaded by the TMA and multiplied 16 deep, move fewer bytes for each than cuBLAS's.
#pragma once

#include <cuda_runtime_api.h>

namespace spillway::kernels::cuda {

/// output (m x n, dense) = left (m x k) times right (k x n), all row-major. The addresses are
/// multiples of 16, and `n` and the leading dimensions are even.
struct HopperProduct {
  static constexpr int tile_side = 128;

  const double* left;
  const double* right;
  double* output;
  long left_leading, right_leading;
  int m, n, k;
  bool left_transposed;  ///< It is stored k x m.
  bool accumulate;
};

/// Each cell is summed in an order that `k` alone fixes.
void launch_hopper_product(cudaStream_t stream, const HopperProduct& product, int processors);

}  // namespace spillway::kernels::cuda
