// Cell-wise work on a product's left operand, as its cells reach the registers. An adjustment is a
// function of a cell, its row and its place in the row. NVRTC compiles this.
#pragma once

namespace spillway::kernels::cuda {

struct Unadjusted {
  template <class T>
  __device__ T operator()(T cell, int /*row*/, int /*k*/) const {
    return cell;
  }
};

/// The zeros that lie past the operand's edges stay as they are.
template <class Adjust, class T>
__device__ __forceinline__ T adjusted(const Adjust& adjust, T cell, int row, int k, int end_row,
                                      int end_k) {
  const T value = adjust(cell, min(row, end_row - 1), min(k, end_k - 1));
  return row < end_row && k < end_k ? value : cell;
}

}  // namespace spillway::kernels::cuda
