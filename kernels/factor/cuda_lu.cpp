#include "kernels/factor/cuda_lu.hpp"

#include <cublas_v2.h>

#include <algorithm>

#include "kernels/factor/hopper_lu.hpp"
#include "kernels/machine/cuda_blas.hpp"

namespace spillway::kernels::factor::gpu {
namespace {

constexpr std::size_t moves_bytes = device::aligned(2 * cuda::LuPanel<float>::widest * sizeof(int));

/// So many columns are factored before the rest is updated, by a product with that many terms.
int block_width(int n) { return n > 8192 ? 512 : 256; }

std::size_t blas_bytes(std::size_t cell_bytes, int m, int n) {
  return cuda::blas_workspace_bytes(cell_bytes * m * std::min(n, block_width(n)));
}

}  // namespace

std::size_t panel_workspace_bytes(ElementType type, int m, int n) {
  return moves_bytes + blas_bytes(size_of(type), m, n);
}

// cuBLAS sees the transpose.
template <class T>
void factor_by_panels(device::CudaStream& stream, int m, int n, T* a, std::int64_t* pivots,
                      const Work& work) {
  cublasHandle_t blas = stream.handles().blas();
  SPILLWAY_CHECK(cublasSetWorkspace, blas, work.data + moves_bytes, blas_bytes(sizeof(T), m, n));
  const T one = 1;
  const T minus_one = -1;
  const auto at = [&](Index row, Index col) { return a + row * n + col; };
  const auto update = [&](int first, int end, int last_col) {
    if (end == last_col) return;
    device::check(for_type<T>(cublasSgemm, cublasDgemm)(
                      blas, CUBLAS_OP_N, CUBLAS_OP_N, last_col - end, m - end, end - first,
                      &minus_one, at(first, end), n, at(end, first), n, &one, at(end, end), n),
                  "cublasGemm");
  };
  for (int begin = 0; begin < n; begin += block_width(n)) {
    const int end = std::min(n, begin + block_width(n));
    cuda::LuPanel<T> panel{a, m, n, begin, end, pivots, work.info, as<int>(work.data)};
    for (; panel.first < end; panel.first += panel.width()) {
      cuda::launch_lu_panel(stream.native(), panel);
      update(panel.first, panel.first + panel.width(), end);
    }
    if (end == n) break;
    device::check(
        for_type<T>(cublasStrsm, cublasDtrsm)(blas, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_UPPER,
                                              CUBLAS_OP_N, CUBLAS_DIAG_UNIT, n - end, end - begin,
                                              &one, at(begin, begin), n, at(begin, end), n),
        "cublasTrsm");
    update(begin, end, n);
  }
}

template void factor_by_panels(device::CudaStream&, int, int, float*, std::int64_t*, const Work&);
template void factor_by_panels(device::CudaStream&, int, int, double*, std::int64_t*, const Work&);

}  // namespace spillway::kernels::factor::gpu
