#include "kernels/machine/cpu_machine.hpp"

#include <cblas.h>

#include "kernels/cpu/blas.hpp"
#include "kernels/cpu/cpu_kernel.hpp"
#include "kernels/factor/algorithms.hpp"

// OpenBLAS holds LAPACK but installs no header for it.
// NOLINTBEGIN(readability-identifier-naming,bugprone-macro-parentheses)
#define SPILLWAY_LAPACK(p, T)                                                                    \
  void p##geqrf_(const int*, const int*, T*, const int*, T*, T*, const int*, int*);              \
  void p##orgqr_(const int*, const int*, const int*, T*, const int*, const T*, T*, const int*,   \
                 int*);                                                                          \
  void p##potrf_(const char*, const int*, T*, const int*, int*, std::size_t);                    \
  void p##syevd_(const char*, const char*, const int*, T*, const int*, T*, T*, const int*, int*, \
                 const int*, int*, std::size_t, std::size_t);                                    \
  void p##gesdd_(const char*, const int*, const int*, T*, const int*, T*, T*, const int*, T*,    \
                 const int*, T*, const int*, int*, int*, std::size_t);
extern "C" {
SPILLWAY_LAPACK(s, float)
SPILLWAY_LAPACK(d, double)
}
#undef SPILLWAY_LAPACK
// NOLINTEND(readability-identifier-naming,bugprone-macro-parentheses)

namespace spillway::kernels::factor {
namespace {

using cpu::BlasTurn;

/// A workspace starts with this many integers for each column, and then has cells.
constexpr int integers_per_col = 8;

template <class T>
struct Room {
  Room(const Work& work, int cols)
      : integers(as<int>(work.data)),
        integer_count(integers_per_col * cols),
        cells(as<T>(work.data + integer_count * sizeof(int))),
        cell_count(static_cast<int>((work.size_bytes - integer_count * sizeof(int)) / sizeof(T))) {}

  int* integers;
  int integer_count;
  T* cells;
  int cell_count;
};

struct Machine : CpuMachine {
  template <class T>
  static void geqrf(int m, int n, T* a, T* tau, const Work& work) {
    const Room<T> room(work, n);
    const BlasTurn turn;
    for_type<T>(sgeqrf_, dgeqrf_)(&m, &n, a, &m, tau, room.cells, &room.cell_count, work.info);
  }

  template <class T>
  static void orgqr(int m, int k, T* a, const T* tau, const Work& work) {
    const Room<T> room(work, k);
    const BlasTurn turn;
    for_type<T>(sorgqr_, dorgqr_)(&m, &k, &k, a, &m, tau, room.cells, &room.cell_count, work.info);
  }

  template <class T>
  static void potrf(int n, T* a, const Work& work) {
    const BlasTurn turn;
    for_type<T>(spotrf_, dpotrf_)("U", &n, a, &n, work.info, 1);
  }

  /// The lines that it solves for are independent, so the cores share them, in fixed lots.
  template <class T>
  static void trsm(bool left, bool upper, int m, int n, const T* t, T* b, const Work& /*work*/) {
    constexpr int lot = 128;
    const int lines = left ? n : m;
    cpu::for_each_index(device::ceil_div(lines, lot), [&](std::size_t part) {
      const int first = static_cast<int>(part) * lot;
      const int count = std::min(lot, lines - first);
      const BlasTurn turn;
      for_type<T>(cblas_strsm, cblas_dtrsm)(CblasColMajor, left ? CblasLeft : CblasRight,
                                            upper ? CblasUpper : CblasLower, CblasNoTrans,
                                            CblasNonUnit, left ? m : count, left ? count : n, 1, t,
                                            left ? m : n, b + (left ? Index{first} * m : first), m);
    });
  }

  template <class T>
  static void syevd(int n, T* a, T* values, const Work& work) {
    const Room<T> room(work, n);
    const BlasTurn turn;
    for_type<T>(ssyevd_, dsyevd_)("V", "U", &n, a, &n, values, room.cells, &room.cell_count,
                                  room.integers, &room.integer_count, work.info, 1, 1);
  }

  template <class T>
  static void gesvd(int n, T* a, T* s, T* u, T* vt, const Work& work) {
    const Room<T> room(work, n);
    const BlasTurn turn;
    for_type<T>(sgesdd_, dgesdd_)("S", &n, &n, a, &n, s, u, &n, vt, &n, room.cells,
                                  &room.cell_count, room.integers, work.info, 1);
  }
};

void run_on_cores(const Launch& job) {
  Machine machine;
  run_any(machine, job);
}

/// What LAPACK documents as enough, and for QR room for its blocked form.
Index workspace_cells(Routine routine, Index n) {
  switch (routine) {
    case Routine::qr: return n * std::min<Index>(n, 32);
    case Routine::eigh: return 2 * n * n + 6 * n + 1;
    case Routine::svd: return 4 * n * n + 7 * n;
    default: return 0;
  }
}

}  // namespace

std::shared_ptr<const device::Kernel> make_cpu_kernel(std::string_view name) {
  return std::make_shared<cpu::FunctionKernel>(name, run_on_cores);
}

std::size_t cpu_workspace_bytes(const Problem& problem) {
  const Index cells = workspace_cells(problem.routine, problem.cols);
  if (cells == 0) return 0;
  return sizeof(int) * integers_per_col * problem.cols + cells * size_of(problem.type);
}

}  // namespace spillway::kernels::factor
