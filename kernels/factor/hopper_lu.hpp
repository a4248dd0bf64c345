// The steps of an LU factorisation that are not products, on compute capability 9.0. A narrow panel
// lies in the registers of one cluster of thread blocks, which finds a pivot in under a
// microsecond.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace spillway::kernels::cuda {

/// Some columns of a row-major m x n matrix that is not wide, from the diagonal down.
template <class T>
struct LuPanel {
  static constexpr int widest = 32;
  static constexpr int longest_side = 16384;

  T* a;
  int m, n, first;
  int block_end;         ///< The columns before this one have had the earlier panels' updates.
  std::int64_t* pivots;  ///< As LAPACK has them, and so is `info`.
  int* info;
  int* moves;  ///< Room for twice `widest`.

  /// A thread holds `widest` cells.
  [[nodiscard]] __host__ __device__ int width() const {
    const int most = m - first > longest_side / 2 ? widest / 2 : widest;
    return most < block_end - first ? most : block_end - first;
  }
};

/// Whether the current device, which may be a part of a card, has room for the first panel.
template <class T>
bool can_launch_lu_panels(int m);

/// Factors the panel, exchanges its rows across the matrix, and finishes its rows of U up to
/// `block_end`.
template <class T>
void launch_lu_panel(cudaStream_t stream, const LuPanel<T>& panel);

template <class T>
void launch_transpose_in_place(cudaStream_t stream, T* square, int n);

}  // namespace spillway::kernels::cuda
