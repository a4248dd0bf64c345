#include <cusolverDn.h>

#include <algorithm>
#include <exception>

#include "device/failure.hpp"
#include "kernels/factor/cuda_lu.hpp"
#include "kernels/factor/cuda_substitution.hpp"
#include "kernels/factor/hopper_lu.hpp"
#include "kernels/factor/hopper_triangles.hpp"
#include "kernels/factor/kernels.hpp"
#include "kernels/factor/lu.hpp"
#include "kernels/factor/small_solve.hpp"
#include "kernels/families.hpp"
#include "kernels/machine/cuda_blas.hpp"
#include "kernels/machine/cuda_machine.cuh"
#include "kernels/machine/cuda_workspaces.hpp"

// Calls cuSOLVER's routine for `T`.
#define SPILLWAY_SOLVER(name, ...)                                              \
  device::check(for_type<T>(cusolverDnS##name, cusolverDnD##name)(__VA_ARGS__), \
                "cusolverD"                                                     \
                "n" #name)

namespace spillway::kernels::factor {

// Not in an unnamed namespace: nvcc must be able to name the types that device lambdas come from.
namespace gpu {

constexpr auto upper_half = CUBLAS_FILL_MODE_UPPER;
constexpr auto with_vectors = CUSOLVER_EIG_MODE_VECTOR;

template <class T>
constexpr cudaDataType data_type = for_type<T>(CUDA_R_32F, CUDA_R_64F);

struct LuWorkspace {
  LuWorkspace(cusolverDnHandle_t solver, cudaDataType type, int m, int n) {
    SPILLWAY_CHECK(cusolverDnXgetrf_bufferSize, solver, nullptr, m, n, type, nullptr, m, type,
                   &device_bytes, &host_bytes);
  }

  std::size_t device_bytes = 0, host_bytes = 0;
};

/// Copies one triangle of a column-major square onto the other.
template <class T>
void mirror(CudaMachine& machine, Index n, T* a, bool from_upper) {
  machine.each(
      n * n, SPILLWAY_BODY(Index i) {
        const Index col = i / n;
        const Index row = i - col * n;
        if (from_upper ? row > col : row < col) a[i] = a[row * n + col];
      });
}

/// Copies `b`, column-major, with its rows exchanged as LAPACK's `pivots` say.
template <class T>
void gather_pivoted(CudaMachine& machine, int n, int k, const std::int64_t* pivots, const T* b,
                    T* to) {
  machine.each(
      n, SPILLWAY_BODY(Index row) {
        const Index source = origin_of(pivots, row);
        for (Index side = 0; side < k; ++side) to[side * n + row] = b[side * n + source];
      });
}

/// cuSOLVER factors a lower triangle up to twice as fast, which from this side on pays for a
/// `mirror` each way.
constexpr cublasFillMode_t half_to_factor(int n) {
  return n >= 1024 ? CUBLAS_FILL_MODE_LOWER : upper_half;
}

struct Machine : CudaMachine {
  using Pivot = std::int64_t;

  [[nodiscard]] cusolverDnHandle_t solver() const { return stream->handles().solver(); }

  template <class T>
  static int cells_in(const Work& work) {
    return static_cast<int>(work.size_bytes / sizeof(T));
  }

  /// For triangular solves of side `n`, which are long chains of steps that each fill little of
  /// the card. Short ones are not worth a second stream and its handles.
  template <class First, class Second>
  void side_by_side(Index n, const First& first, const Second& second) {
    if (n < 1024) {
      first(*this);
      return second(*this);
    }
    Machine aside{{&stream->sibling()}};
    aside.stream->wait(stream->record());
    // Even after a failure, the task's memory is in use until both streams are done.
    const std::exception_ptr failure = device::failure_in([&] {
      second(aside);
      first(*this);
    });
    stream->wait(aside.stream->record());
    if (failure) std::rethrow_exception(failure);
  }

  template <class T>
  void geqrf(int m, int n, T* a, T* tau, const Work& work) {
    SPILLWAY_SOLVER(geqrf, solver(), m, n, a, m, tau, as<T>(work.data), cells_in<T>(work),
                    work.info);
  }

  template <class T>
  void orgqr(int m, int k, T* a, const T* tau, const Work& work) {
    SPILLWAY_SOLVER(orgqr, solver(), m, k, k, a, m, tau, as<T>(work.data), cells_in<T>(work),
                    work.info);
  }

  template <class T>
  [[nodiscard]] bool can_getrf_by_rows(int m) const {
    return is_hopper() && cuda::can_launch_lu_panels<T>(m);
  }

  template <class T>
  void getrf_by_rows(int m, int n, T* a, std::byte* pivots, const Work& work) {
    factor_by_panels(*stream, m, n, a, as<Pivot>(pivots), work);
  }

  template <class T>
  void getrf(int m, int n, T* a, std::byte* pivots, const Work& work) {
    if (m == n && can_getrf_by_rows<T>(n)) {
      cuda::launch_transpose_in_place(stream->native(), a, n);
      getrf_by_rows(n, n, a, pivots, work);
      return cuda::launch_transpose_in_place(stream->native(), a, n);
    }
    std::vector<std::byte> on_host(LuWorkspace(solver(), data_type<T>, m, n).host_bytes);
    SPILLWAY_CHECK(cusolverDnXgetrf, solver(), nullptr, m, n, data_type<T>, a, m,
                   as<std::int64_t>(pivots), data_type<T>, work.data, work.size_bytes,
                   on_host.data(), on_host.size(), work.info);
    if (!on_host.empty()) stream->synchronize();
  }

  template <class T>
  void getrs(int n, int k, const T* a, const std::byte* pivots, T* b, const Work& work) {
    if (k <= SolveScratch::few_sides) {
      T* x = as<T>(work.data + cuda::Substitution<T>::counter_bytes);
      gather_pivoted(*this, n, k, reinterpret_cast<const std::int64_t*>(pivots), b, x);
      substitute(TriangleForm{true, false, false, true}, n, k, a, x, work);
      substitute(TriangleForm{true, true}, n, k, a, x, work);
      return stream->copy(b, x, sizeof(T) * n * k);
    }
    SPILLWAY_CHECK(cusolverDnXgetrs, solver(), nullptr, CUBLAS_OP_N, n, k, data_type<T>, a, n,
                   reinterpret_cast<const std::int64_t*>(pivots), data_type<T>, b, n, work.info);
  }

  template <class T>
  void potrf(int n, T* a, const Work& work) {
    const cublasFillMode_t half = half_to_factor(n);
    if (half != upper_half) mirror(*this, n, a, true);
    SPILLWAY_SOLVER(potrf, solver(), half, n, a, n, as<T>(work.data), cells_in<T>(work), work.info);
    if (half != upper_half) mirror(*this, n, a, false);
  }

  /// As `trsm`, for few lines.
  template <class T>
  void substitute(TriangleForm form, int m, int n, const T* t, T* b, const Work& work) {
    const int side = form.left ? m : n;
    // A triangle on the right is its transpose on the left of the transposed system.
    const bool turned = form.transposed == form.left;
    const Strides square{0, 1, side};
    const Strides lines{0, 1, m};
    zero(work.data, cuda::Substitution<T>::counter_bytes);
    cuda::launch_substitution<T>(
        stream->native(),
        {t, turned ? square.transposed() : square, b, form.left ? lines : lines.transposed(), side,
         form.left ? n : m, form.upper != turned, form.unit_diagonal, as<int>(work.data)});
  }

  template <class T>
  void trsm(TriangleForm form, int m, int n, const T* t, T* b, const Work& work) {
    const int lines = form.left ? n : m;
    if (lines <= SolveScratch::few_sides || std::max(m, n) <= 256) {
      return substitute(form, m, n, t, b, work);
    }
    cublasHandle_t blas = stream->handles().blas();
    SPILLWAY_CHECK(cublasSetWorkspace, blas, work.data, work.size_bytes);
    const auto half = form.upper ? upper_half : CUBLAS_FILL_MODE_LOWER;
    const auto diagonal = form.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
    const int side = form.left ? m : n;
    const T one = 1;
    device::check(
        for_type<T>(cublasStrsm, cublasDtrsm)(
            blas, form.left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT, half,
            form.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, diagonal, m, n, &one, t, side, b, m),
        "cublasTrsm");
  }

  template <class T>
  void syrk(int n, int k, const T* a, bool adds, T* c, const Work& work) {
    cublasHandle_t blas = stream->handles().blas();
    SPILLWAY_CHECK(cublasSetWorkspace, blas, work.data, work.size_bytes);
    const T one = 1;
    const T kept = adds ? 1 : 0;
    device::check(for_type<T>(cublasSsyrk, cublasDsyrk)(blas, upper_half, CUBLAS_OP_T, n, k, &one,
                                                        a, k, &kept, c, n),
                  "cublasSyrk");
  }

  [[nodiscard]] bool is_hopper() const {
    return stream->context().properties().compute_capability == 90;
  }

  template <class T>
  void divide_by_factor(Source<T> a, const T* l, T* x, Verdict* verdict, const Work& work) {
    zero(work.data, cuda::triangle_counter_bytes(a.rows));
    cuda::launch_hopper_triangle<T>(
        stream->native(),
        {a.cells, a.strides, a.less, l, x, static_cast<int>(a.rows), static_cast<int>(a.cols),
         as<int>(work.data), &verdict->not_finite, &verdict->fault},
        stream->context().properties().processors);
  }

  template <class T>
  void syevd(int n, T* a, T* values, const Work& work) {
    SPILLWAY_SOLVER(syevd, solver(), with_vectors, upper_half, n, a, n, values, as<T>(work.data),
                    cells_in<T>(work), work.info);
  }

  template <class T>
  void gesvd(int n, T* a, T* s, T* u, T* vt, const Work& work) {
    SPILLWAY_SOLVER(gesvd, solver(), 'S', 'S', n, n, a, n, s, u, n, vt, n, as<T>(work.data),
                    cells_in<T>(work), nullptr, work.info);
  }
};

class LuKernel final : public SolveKernel {
 public:
  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    Machine machine{{&static_cast<device::CudaStream&>(stream)}};
    for (const Launch& job : batch) {
      solve_any(machine, job);
      stream.copy(job.verdict, job.scratch, sizeof(Verdict));
    }
    device::check(cudaGetLastError(), name());
  }
};

class SmallSolveKernel final : public SolveKernel {
 public:
  using SmallSolve = cuda::SmallSolve;
  static_assert(SmallSolve::per_launch <= largest_verdict_batch);
  static constexpr std::size_t scratch_bytes = SmallSolve::per_launch * sizeof(Verdict);

  [[nodiscard]] std::size_t batch_limit() const override { return SmallSolve::per_launch; }

  /// The first problem's scratch collects all the verdicts, so that one copy brings them back.
  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    std::byte* verdicts = batch.front().scratch;
    std::vector<SmallSolve> solves;
    solves.reserve(batch.size());
    for (const device::Launch& job : batch) {
      const auto& problem = job.arguments_as<SolveProblem>();
      solves.push_back({job.inputs[0], job.inputs[1], job.outputs[0],
                        reinterpret_cast<int*>(verdicts + solves.size() * sizeof(Verdict)),
                        problem.a, problem.b, problem.tolerance, problem.n, problem.k,
                        problem.type});
    }
    cuda::launch_small_solves(static_cast<device::CudaStream&>(stream).native(), solves);
    stream.copy(batch.front().verdict, verdicts, batch.size() * sizeof(Verdict));
  }
};

template <class T>
int workspace_cells(cusolverDnHandle_t solver, const Problem& problem) {
  const int m = problem.rows;
  const int n = problem.cols;
  const int k = problem.shorter_side();
  int cells = 0;
  int for_q = 0;
  if (problem.routine == Routine::qr) {
    SPILLWAY_SOLVER(geqrf_bufferSize, solver, m, n, nullptr, m, &cells);
    if (problem.forms_q) {
      SPILLWAY_SOLVER(orgqr_bufferSize, solver, m, k, k, nullptr, m, nullptr, &for_q);
    }
  } else if (problem.routine == Routine::cholesky || problem.routine == Routine::gram) {
    SPILLWAY_SOLVER(potrf_bufferSize, solver, half_to_factor(m), m, nullptr, m, &cells);
  } else if (problem.routine == Routine::eigh) {
    SPILLWAY_SOLVER(syevd_bufferSize, solver, with_vectors, upper_half, n, nullptr, n, nullptr,
                    &cells);
  } else {
    SPILLWAY_SOLVER(gesvd_bufferSize, solver, n, n, &cells);
  }
  return std::max(cells, for_q);
}

std::size_t lu_workspace_bytes(device::LibraryHandles& handles, ElementType cells, int m, int n) {
  const cudaDataType type =
      with_real_type(cells, [](auto cell) { return data_type<decltype(cell)>; });
  return std::max(LuWorkspace(handles.solver(), type, m, n).device_bytes,
                  panel_workspace_bytes(cells, m, n));
}

std::size_t workspace_bytes(device::LibraryHandles& handles, const Problem& problem) {
  if (problem.routine == Routine::condition) return 0;
  if (problem.routine == Routine::lu) {
    return lu_workspace_bytes(handles, problem.type, problem.rows, problem.cols);
  }
  if (problem.routine == Routine::triangular || problem.routine == Routine::rank_update ||
      problem.routine == Routine::rank) {
    return std::max(cuda::blas_workspace_bytes(size_of(problem.type) * problem.rows * problem.cols),
                    cuda::triangle_counter_bytes(problem.rows));
  }
  const auto cells =
      with_real_type(problem.type, [](auto cell) { return &workspace_cells<decltype(cell)>; });
  // The checks of a rank and of a condition end with triangular solves.
  return std::max(cells(handles.solver(), problem) * size_of(problem.type),
                  cuda::blas_workspace_bytes(0));
}

void add_solve(Registry& registry, device::ContextPool& pool) {
  const auto small = std::make_shared<SmallSolveKernel>();
  const auto lu = std::make_shared<LuKernel>();
  const auto workspaces = std::make_shared<cuda::Workspaces>(pool);
  registry.add<SolveProblem>([small, lu, workspaces](SolveProblem problem) {
    if (cuda::SmallSolve::fits(problem.type, problem.n, problem.k)) {
      return make_call(small, problem, SmallSolveKernel::scratch_bytes);
    }
    problem.workspace_bytes = workspaces->size_bytes(
        {static_cast<int>(problem.type), problem.n}, [&](device::LibraryHandles& handles) {
          return lu_workspace_bytes(handles, problem.type, problem.n, problem.n);
        });
    return make_call(lu, problem, SolveScratch(problem).workspace + problem.workspace_bytes);
  });
}

}  // namespace gpu

void add_cuda_kernels(Registry& registry, device::ContextPool& pool) {
  const auto workspaces = std::make_shared<cuda::Workspaces>(pool);
  add_kernels<gpu::Machine>(registry, [workspaces](const Problem& problem) {
    return workspaces->size_bytes(
        {static_cast<int>(problem.routine), static_cast<int>(problem.type), problem.rows,
         problem.cols, problem.forms_q ? 1 : 0},
        [&](device::LibraryHandles& handles) { return gpu::workspace_bytes(handles, problem); });
  });
  gpu::add_solve(registry, pool);
}

}  // namespace spillway::kernels::factor
