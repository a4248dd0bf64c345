// The Cholesky factor of one block, and the test of a whole factor's condition.
#pragma once

#include "kernels/factor/conditioning.hpp"
#include "kernels/factor/work.hpp"

namespace spillway::kernels::factor {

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

  // To the back end, the factor is its transpose.
  const TriangleForm backward{true, true};
  const TriangleForm forward{true, true, true};
  T* w = as<T>(room + layout.w);
  T* y = as<T>(room + layout.y);
  write_probe(machine, 0, n, w);
  machine.trsm(backward, problem.rows, 1, a, w, spare);
  machine.each(n, SPILLWAY_BODY(Index i) { w[i] = w[i] * roots[i] * roots[i]; });
  machine.trsm(forward, problem.rows, 1, a, w, spare);
  machine.each(n, SPILLWAY_BODY(Index i) { y[i] = w[i]; });
  machine.trsm(backward, problem.rows, 1, a, y, spare);
  check_condition(machine, n, Evidence<T, double>{sums, y, w, roots}, problem.tolerance, room,
                  verdict);
}

template <class T, class Machine>
void check_tiled_cholesky(Machine& machine, const Problem& problem, const Launch& job,
                          std::byte* room, Verdict* verdict) {
  const Evidence<T, T> evidence{as<T>(job.inputs[0]), as<T>(job.inputs[1]), as<T>(job.inputs[2]),
                                as<T>(job.inputs[3])};
  check_condition(machine, problem.rows, evidence, problem.tolerance, room, verdict);
  T* one = as<T>(job.outputs[0]);
  machine.each(1, SPILLWAY_BODY(Index /*only*/) { *one = 1; });
}

template <class T, class Machine>
void run(Machine& machine, const Probe& probe, const Launch& job) {
  write_probe(machine, probe.first, probe.count, as<T>(job.outputs[0]));
}

}  // namespace spillway::kernels::factor
