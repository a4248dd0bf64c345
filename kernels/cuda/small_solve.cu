#include <algorithm>

#include "device/cuda/status.hpp"
#include "kernels/cuda/small_solve.hpp"
#include "kernels/factor/conditioning.hpp"

namespace spillway::kernels::cuda {
namespace {

constexpr int warps = 16;
constexpr int threads = 32 * warps;

struct Table {
  SmallSolve jobs[SmallSolve::per_launch];
};

__device__ double warp_max(double size) {
  for (int distance = 16; distance > 0; distance /= 2) {
    size = fmax(size, __shfl_xor_sync(~0U, size, distance));
  }
  return size;
}

__device__ double warp_sum(double term) {
  for (int distance = 16; distance > 0; distance /= 2) term += __shfl_xor_sync(~0U, term, distance);
  return term;
}

/// The system [a b probe], in shared memory.
template <class T>
struct System {
  double* room;
  int n, width;

  __device__ double& row_scale(int row) const { return room[row]; }
  __device__ double& col_scale(int col) const { return room[n + col]; }
  __device__ double& col_sum(int col) const { return room[2 * n + col]; }
  __device__ T* cells() const { return reinterpret_cast<T*>(room + 3 * n); }
  __device__ T& operator()(int row, int col) const { return cells()[row * (width | 1) + col]; }
  __device__ T& multiplier(int row) const { return cells()[n * (width | 1) + row]; }

  /// Whether all of it is finite.
  __device__ bool load(const SmallSolve& job) const {
    const int given = width - 1;
    bool finite = true;
    for (int cell = threadIdx.x; cell < n * given; cell += threads) {
      const int row = cell / given;
      const int col = cell % given;
      const Strides& at = col < n ? job.a_strides : job.b_strides;
      const T* from = reinterpret_cast<const T*>(col < n ? job.a : job.b);
      const T value = from[at.offset + row * at.row + (col < n ? col : col - n) * at.col];
      (*this)(row, col) = value;
      finite = finite && isfinite(value);
    }
    for (int row = threadIdx.x; row < n; row += threads) {
      (*this)(row, given) = static_cast<T>(factor::probe_cell(row));
    }
    return __syncthreads_and(finite) != 0;
  }

  /// A warp takes each row, and then each column.
  __device__ void equilibrate() const {
    const System& at = *this;
    const int lane = threadIdx.x % 32;
    for (int row = threadIdx.x / 32; row < n; row += warps) {
      double largest = 0;
      for (int col = lane; col < n; col += 32) largest = fmax(largest, fabs(double{at(row, col)}));
      largest = warp_max(largest);
      if (lane == 0) row_scale(row) = factor::unit_scale(largest);
    }
    __syncthreads();
    for (int col = threadIdx.x / 32; col < width - 1; col += warps) {
      double largest = 0;
      double sum = 0;
      for (int row = lane; row < n; row += 32) {
        const double size = fabs(at(row, col) * row_scale(row));
        largest = fmax(largest, size);
        sum += size;
      }
      double scale = 1;
      if (col < n) {
        scale = factor::unit_scale(warp_max(largest));
        sum = warp_sum(sum);
        if (lane == 0) col_scale(col) = scale;
        if (lane == 0) col_sum(col) = sum * scale;
      }
      for (int row = lane; row < n; row += 32) {
        at(row, col) = static_cast<T>(at(row, col) * row_scale(row) * scale);
      }
    }
    __syncthreads();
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

  /// Replaces the column below the diagonal by its multipliers, or says that it has no pivot.
  __device__ bool eliminate(int col) const {
    const System& at = *this;
    const int chosen = pivot_row(col);
    const T pivot = at(chosen, col);
    if (pivot == 0) return false;
    for (int i = threadIdx.x; i < width; i += threads) {
      if (i == col) continue;
      if (i > col && i < n) multiplier(i) = at(i == chosen ? col : i, col) / pivot;
      const T displaced = at(col, i);
      at(col, i) = at(chosen, i);
      at(chosen, i) = displaced;
    }
    __syncthreads();
    for (int i = col + threadIdx.x; i < n; i += threads)
      at(i, col) = i == col ? pivot : multiplier(i);
    for (int j = col + 1 + threadIdx.x % 32; j < width; j += 32) {
      const T above = at(col, j);
      for (int i = col + 1 + threadIdx.x / 32; i < n; i += warps) {
        at(i, j) = fma(-multiplier(i), above, at(i, j));
      }
    }
    __syncthreads();
    return true;
  }

  /// A warp takes each right side. The first takes the probe, and leaves its solution's signs in
  /// the multipliers.
  __device__ void substitute(T* x) const {
    const System& at = *this;
    const int lane = threadIdx.x % 32;
    for (int side = width - 1 - threadIdx.x / 32; side >= n; side -= warps) {
      for (int row = n - 1; row >= 0; --row) {
        const T value = at(row, side) / at(row, row);
        if (lane == 0 && side == width - 1) multiplier(row) = value < 0 ? -1 : 1;
        if (lane == 0 && side < width - 1)
          x[(side - n) * n + row] = static_cast<T>(value * col_scale(row));
        for (int i = lane; i < row; i += 32) at(i, side) = fma(-at(i, row), value, at(i, side));
        __syncwarp();
      }
    }
  }

  /// By the first warp: solves the transposed system for those signs, and gives the fault. The
  /// order of the rows does not change the largest cell.
  __device__ int check_condition(double tolerance) const {
    const System& at = *this;
    const int lane = threadIdx.x;
    const int probe = width - 1;
    double norm = 0;
    for (int i = lane; i < n; i += 32) {
      norm = fmax(norm, col_sum(i));
      at(i, probe) = 1 / at(i, i);  // Keeps divisions out of the chain of steps below.
    }
    __syncwarp();
    for (int row = 0; row < n; ++row) {
      const T value = multiplier(row) * at(row, probe);
      for (int i = row + 1 + lane; i < n; i += 32)
        multiplier(i) = fma(-at(row, i), value, multiplier(i));
      __syncwarp();
    }
    for (int i = lane; i < n; i += 32) multiplier(i) *= at(i, probe);
    __syncwarp();
    double inverse_norm = 0;
    for (int row = n - 1; row >= 0; --row) {
      const T value = multiplier(row);
      inverse_norm = factor::larger_size(inverse_norm, value);
      for (int i = lane; i < row; i += 32) multiplier(i) = fma(-at(row, i), value, multiplier(i));
      __syncwarp();
    }
    return factor::judge_condition(warp_max(norm), inverse_norm, tolerance);
  }
};

template <class T>
__device__ void solve(const SmallSolve& job, double* room) {
  const System<T> system{room, job.n, job.n + job.k + 1};
  const bool finite = system.load(job);
  if (finite) system.equilibrate();
  int col = 0;
  while (finite && col < job.n && system.eliminate(col)) ++col;
  if (col == job.n) system.substitute(reinterpret_cast<T*>(job.x));
  if (threadIdx.x >= 32) return;
  int fault = finite && col < job.n ? col + 1 : 0;
  if (col == job.n && job.tolerance > 0) fault = system.check_condition(job.tolerance);
  if (threadIdx.x != 0) return;
  job.verdict[0] = finite ? 0 : 1;
  job.verdict[1] = fault;
}

__global__ void __launch_bounds__(threads) solve_each(const __grid_constant__ Table table) {
  extern __shared__ double room[];
  const SmallSolve& job = table.jobs[blockIdx.x];
  if (job.type == ElementType::float32) {
    solve<float>(job, room);
  } else {
    solve<double>(job, room);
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
