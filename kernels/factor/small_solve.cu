#include <algorithm>

#include "device/cuda/status.hpp"
#include "kernels/factor/conditioning.hpp"
#include "kernels/factor/small_solve.hpp"

namespace spillway::kernels::cuda {
namespace {

constexpr int warps = 16;
constexpr int threads = 32 * warps;

struct Table {
  SmallSolve jobs[SmallSolve::per_launch];
};

using factor::exponent_of;
using factor::scalings;
using factor::unit_of;

template <class Number>
__device__ Number warp_max(Number size) {
  for (int distance = 16; distance > 0; distance /= 2) {
    size = max(size, __shfl_xor_sync(~0U, size, distance));
  }
  return size;
}

template <class Number>
__device__ Number warp_sum(Number term) {
  for (int distance = 16; distance > 0; distance /= 2) term += __shfl_xor_sync(~0U, term, distance);
  return term;
}

/// The system [a b probe], in shared memory.
template <class T>
struct System {
  double* room;
  int n, width;
  int scaling = 0;

  __device__ double& col_sum(int col) const { return room[col]; }
  __device__ T* cells() const { return reinterpret_cast<T*>(room + n); }
  __device__ T& operator()(int row, int col) const { return cells()[row * (width | 1) + col]; }
  __device__ T& multiplier(int row) const { return cells()[n * (width | 1) + row]; }
  // These have an exponent for each line and scaling, and the last for each right side.
  __device__ int* guesses() const { return reinterpret_cast<int*>(&multiplier(n)); }
  __device__ int* row_units() const { return guesses() + scalings * n; }
  __device__ int* col_units() const { return row_units() + scalings * n; }
  __device__ int& side_unit(int col) const { return col_units()[scalings * n + col - n]; }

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

  /// Each line's unit under each scaling, given those of the lines across it. A warp takes each.
  __device__ void measure(bool rows, const int* across, int* units) const {
    const int lane = threadIdx.x % 32;
    for (int line = threadIdx.x / 32; line < n; line += warps) {
      int largest[scalings];
      for (int& exponent : largest) exponent = factor::exponent_of_zero;
      for (int i = lane; i < n; i += 32) {
        const int exponent = exponent_of(rows ? (*this)(line, i) : (*this)(i, line));
        for (int s = 0; s < scalings; ++s)
          largest[s] = max(largest[s], exponent - across[i * scalings + s]);
      }
      for (int s = 0; s < scalings; ++s) {
        const int unit = unit_of(warp_max(largest[s]));
        if (lane == 0) units[line * scalings + s] = unit;
      }
    }
    __syncthreads();
  }

  __device__ void choose_scaling() {
    const int lane = threadIdx.x % 32;
    for (int col = threadIdx.x / 32; col < n; col += warps) {
      int largest = factor::exponent_of_zero;
      for (int row = lane; row < n; row += 32)
        largest = max(largest, exponent_of((*this)(row, col)));
      largest = warp_max(largest);
      if (lane < scalings)
        guesses()[col * scalings + lane] =
            factor::guess_unit(lane, largest, exponent_of((*this)(col, col)));
    }
    __syncthreads();
    measure(true, guesses(), row_units());
    measure(false, row_units(), col_units());
    int sums[scalings] = {};
    for (int s = 0; s < scalings; ++s) {
      for (int i = lane; i < n; i += 32)
        sums[s] += row_units()[i * scalings + s] + col_units()[i * scalings + s];
      sums[s] = warp_sum(sums[s]);
    }
    scaling = factor::best_scaling(sums);
  }

  /// A warp takes each column of both operands.
  __device__ void scale() const {
    const System& at = *this;
    const int lane = threadIdx.x % 32;
    const int* rows = row_units() + scaling;
    for (int col = threadIdx.x / 32; col < width - 1; col += warps) {
      int unit = factor::exponent_of_zero;
      if (col < n) {
        unit = col_units()[col * scalings + scaling];
      } else {
        for (int row = lane; row < n; row += 32)
          unit = max(unit, exponent_of(at(row, col)) - rows[row * scalings]);
        unit = factor::right_side_unit<T>(warp_max(unit));
        if (lane == 0) side_unit(col) = unit;
      }
      double sum = 0;
      for (int row = lane; row < n; row += 32) {
        const double cell = factor::times_two_to(at(row, col), -unit - rows[row * scalings]);
        at(row, col) = static_cast<T>(cell);
        sum += fabs(cell);
      }
      sum = warp_sum(sum);
      if (lane == 0 && col < n) col_sum(col) = sum;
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
          x[(side - n) * n + row] = static_cast<T>(
              factor::times_two_to(value, side_unit(side) - col_units()[row * scalings + scaling]));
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
      norm = factor::larger_size(fmax(norm, col_sum(i)), at(i, i));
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
  System<T> system{room, job.n, job.n + job.k + 1};
  const bool finite = system.load(job);
  if (finite) {
    system.choose_scaling();
    system.scale();
  }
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

template <class T>
__device__ void solve_if_real(const SmallSolve& job, double* room) {
  if constexpr (is_real<T>) solve<T>(job, room);
}

__global__ void __launch_bounds__(threads) solve_each(const __grid_constant__ Table table) {
  extern __shared__ double room[];
  const SmallSolve& job = table.jobs[blockIdx.x];
#define SPILLWAY_SOLVE(name, Cell, ...) \
  case ElementType::name: return solve_if_real<Cell>(job, room);
  switch (job.type) {
    SPILLWAY_WORKING_TYPES(SPILLWAY_SOLVE)
    default: return;
  }
#undef SPILLWAY_SOLVE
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
