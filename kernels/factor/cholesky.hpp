// The Cholesky factor of one block, and the test of a whole factor's condition.
#pragma once

#include "kernels/factor/conditioning.hpp"
#include "kernels/factor/work.hpp"

namespace spillway::kernels::factor {

/// What shows the condition of a = l l', as `Routine::condition` describes it.
template <class T, class Sum>
struct Probes {
  const T* roots;
  const Sum* sums;
  const T* once;
  const T* twice;
};

/// Near a singular matrix the inverse is close to y y' / (w' w), where w and y are a probe solved
/// once and twice. A probe that is nearly orthogonal to y sees too little, so there are several.
template <class T, class Sum, class Machine>
void check_cholesky_condition(Machine& machine, const Problem& problem, Probes<T, Sum> probes,
                              double* estimates, Verdict* verdict) {
  const Index n = problem.rows;
  const double tolerance = problem.tolerance;
  machine.each(
      Problem::probes + 1,
      SPILLWAY_BODY(Index probe) {
        double largest = 0;
        if (probe == Problem::probes) {
          for (Index row = 0; row < n; ++row) largest = larger_size(largest, probes.sums[row]);
          estimates[probe] = largest;
          return;
        }
        double total = 0;
        double squares = 0;
        for (Index row = 0; row < n; ++row) {
          const double w = probes.once[row * Problem::probes + probe];
          const double y = probes.twice[row * Problem::probes + probe];
          const double size = fabs(y * probes.roots[row]);
          largest = larger_size(largest, size);
          total += size;
          squares += w * w;
        }
        estimates[probe] = total / squares * largest;
      },
      n);
  machine.each(
      1, SPILLWAY_BODY(Index /*only*/) {
        double inverse_norm = 0;
        for (int i = 0; i < Problem::probes; ++i) {
          inverse_norm = larger_size(inverse_norm, estimates[i]);
        }
        if (verdict->fault != 0) return;
        verdict->fault = judge_condition(estimates[Problem::probes], inverse_norm, tolerance);
      });
}

/// From the lower triangle of `a`: the roots of its diagonal, and the sums of each row's sizes when
/// the diagonal is scaled to 1.
template <class T, class Machine>
void measure_symmetric(Machine& machine, Index n, const T* a, T* roots, double* parts) {
  const Bands bands(n);
  machine.each(n, SPILLWAY_BODY(Index i) { roots[i] = ::sqrt(a[i * n + i]); });
  machine.each(
      n * bands.count,
      SPILLWAY_BODY(Index i) {
        const Index row = i % n;
        double sum = 0;
        for (Index col = bands.begin(i / n), end = bands.begin(i / n + 1); col < end; ++col) {
          sum += fabs(a[col < row ? row * n + col : col * n + row]) / roots[col];
        }
        parts[i] = sum / roots[row];
      },
      bands.length);
  add_bands(machine, n, parts);
}

/// Factors `a` in place. With a tolerance, it is the whole matrix, and its condition is checked.
template <class T, class Machine>
void cholesky(Machine& machine, const Problem& problem, T* a, std::byte* room, Verdict* verdict,
              Work spare) {
  const Index n = problem.rows;
  const CholeskyRoom layout(problem);
  auto* sums = as<double>(room + layout.parts);
  T* roots = as<T>(room + layout.roots);
  if (problem.tolerance > 0) measure_symmetric(machine, n, a, roots, sums);
  machine.potrf(problem.rows, a, Work{spare.data, spare.size_bytes, &verdict->fault});
  // cuSOLVER may use the other triangle as room to work in.
  machine.each(
      n * n, SPILLWAY_BODY(Index i) {
        if (i % n > i / n) a[i] = 0;
      });
  if (problem.tolerance == 0) return;

  const Index cells = n * Problem::probes;
  T* once = as<T>(room + layout.once);
  T* twice = as<T>(room + layout.twice);
  machine.each(
      cells, SPILLWAY_BODY(Index i) {
        once[i] = static_cast<T>(probe_cell(i)) * roots[i / Problem::probes];
      });
  machine.trsm(TriangleForm{false, true, false}, Problem::probes, problem.rows, a, once, spare);
  machine.each(cells, SPILLWAY_BODY(Index i) { twice[i] = once[i]; });
  machine.trsm(TriangleForm{false, true, true}, Problem::probes, problem.rows, a, twice, spare);
  check_cholesky_condition(machine, problem, Probes<T, double>{roots, sums, once, twice},
                           as<double>(room), verdict);
}

template <class T, class Machine>
void check_tiled_cholesky(Machine& machine, const Problem& problem, const Launch& job,
                          std::byte* room, Verdict* verdict) {
  const Probes<T, T> probes{as<T>(job.inputs[0]), as<T>(job.inputs[1]), as<T>(job.inputs[2]),
                            as<T>(job.inputs[3])};
  check_cholesky_condition(machine, problem, probes, as<double>(room), verdict);
  T* one = as<T>(job.outputs[0]);
  machine.each(1, SPILLWAY_BODY(Index /*only*/) { *one = 1; });
}

}  // namespace spillway::kernels::factor
