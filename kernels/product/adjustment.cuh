// Cell-wise work on a product's left operand, as its cells reach the registers. NVRTC compiles
// this.
#pragma once

namespace spillway::kernels::cuda {

/// Any other is also called with a cell, its row and its place in the row.
struct Unadjusted {
  template <class T>
  __device__ T operator()(T cell, int /*row*/, int /*k*/) const {
    return cell;
  }
};

/// The zeros that fill a row past its `inner` cells stay as they are.
template <class Adjust, class T>
__device__ __forceinline__ T adjusted(const Adjust& adjust, T cell, int row, int k, int inner) {
  const T value = adjust(cell, row, min(k, inner - 1));
  return k < inner ? value : cell;
}

}  // namespace spillway::kernels::cuda
