#include <algorithm>

#include "device/cuda/status.hpp"
#include "kernels/cuda/small_solve.hpp"

namespace spillway::kernels::cuda {
namespace {

constexpr int warps = 16;
constexpr int threads = 32 * warps;

struct Table {
  SmallSolve jobs[SmallSolve::per_launch];
};

/// The system [a b], in shared memory.
template <class T>
struct System {
  T* cells;
  int n, width;

  __device__ T& operator()(int row, int col) const { return cells[row * (width | 1) + col]; }
  __device__ T& multiplier(int row) const { return cells[n * (width | 1) + row]; }

  /// Whether all of it is finite.
  __device__ bool load(const SmallSolve& job) const {
    bool finite = true;
    for (int cell = threadIdx.x; cell < n * width; cell += threads) {
      const int row = cell / width;
      const int col = cell % width;
      const Strides& at = col < n ? job.a_strides : job.b_strides;
      const T* from = reinterpret_cast<const T*>(col < n ? job.a : job.b);
      const T value = from[at.offset + row * at.row + (col < n ? col : col - n) * at.col];
      (*this)(row, col) = value;
      finite = finite && isfinite(value);
    }
    return __syncthreads_and(finite) != 0;
  }

  /// The first of the largest cells from the diagonal down. Each warp finds it for itself.
  __device__ int pivot_row(int col) const {
    T largest = -1;
    int best = col;
    for (int row = col + threadIdx.x % 32; row < n; row += 32) {
      const T size = fabs((*this)(row, col));
      if (size > largest) best = row;
      if (size > largest) largest = size;
    }
    for (int distance = 16; distance > 0; distance /= 2) {
      const T size = __shfl_xor_sync(~0U, largest, distance);
      const int row = __shfl_xor_sync(~0U, best, distance);
      if (size < largest || (size == largest && row > best)) continue;
      largest = size;
      best = row;
    }
    return best;
  }

  /// Clears the column below the diagonal, or says that it has no pivot.
  __device__ bool eliminate(int col) const {
    const System& at = *this;
    const int chosen = pivot_row(col);
    const T pivot = at(chosen, col);
    if (pivot == 0) return false;
    for (int i = col + 1 + threadIdx.x; i < width; i += threads) {
      if (i < n) multiplier(i) = at(i == chosen ? col : i, col) / pivot;
      const T displaced = at(col, i);
      at(col, i) = at(chosen, i);
      at(chosen, i) = displaced;
    }
    __syncthreads();
    if (threadIdx.x == 0) at(col, col) = pivot;
    for (int j = col + 1 + threadIdx.x % 32; j < width; j += 32) {
      const T above = at(col, j);
      for (int i = col + 1 + threadIdx.x / 32; i < n; i += warps) {
        at(i, j) = fma(-multiplier(i), above, at(i, j));
      }
    }
    __syncthreads();
    return true;
  }

  /// A warp takes each right side.
  __device__ void substitute(T* x) const {
    const System& at = *this;
    const int lane = threadIdx.x % 32;
    for (int side = n + threadIdx.x / 32; side < width; side += warps) {
      for (int row = n - 1; row >= 0; --row) {
        const T value = at(row, side) / at(row, row);
        if (lane == 0) x[(side - n) * n + row] = value;
        for (int i = lane; i < row; i += 32) at(i, side) = fma(-at(i, row), value, at(i, side));
        __syncwarp();
      }
    }
  }
};

template <class T>
__device__ void solve(const SmallSolve& job, T* room) {
  const System<T> system{room, job.n, job.n + job.k};
  const bool finite = system.load(job);
  int col = 0;
  while (finite && col < job.n && system.eliminate(col)) ++col;
  if (col == job.n) system.substitute(reinterpret_cast<T*>(job.x));
  if (threadIdx.x != 0) return;
  job.verdict[0] = finite ? 0 : 1;
  job.verdict[1] = finite && col < job.n ? col + 1 : 0;
}

__global__ void __launch_bounds__(threads) solve_each(const __grid_constant__ Table table) {
  extern __shared__ double room[];
  const SmallSolve& job = table.jobs[blockIdx.x];
  if (job.type == ElementType::float32) {
    solve(job, reinterpret_cast<float*>(room));
  } else {
    solve(job, room);
  }
}

}  // namespace

void launch_small_solves(cudaStream_t stream, const std::vector<SmallSolve>& solves) {
  Table table{};
  std::size_t shared_bytes = 0;
  for (std::size_t i = 0; i < solves.size(); ++i) {
    const SmallSolve& job = table.jobs[i] = solves[i];
    shared_bytes = std::max(shared_bytes, SmallSolve::shared_bytes(job.type, job.n, job.k));
  }
  solve_each<<<solves.size(), threads, shared_bytes, stream>>>(table);
  device::check(cudaGetLastError(), "the kernel for small solves");
}

}  // namespace spillway::kernels::cuda
