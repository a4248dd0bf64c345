// Solves by LU with partial pivoting, of a matrix whose rows and columns have been scaled alike.
#pragma once

#include "kernels/factor/conditioning.hpp"
#include "kernels/factor/work.hpp"

namespace spillway::kernels::factor {

/// Scales each row of `a` to a largest cell in [1, 2), given the columns' scales if there are any.
template <class T, class Machine>
void find_row_scales(Machine& machine, Source<T> a, const double* col_scales, double* parts,
                     double* scales, int* not_finite) {
  const Index n = a.rows;
  const Bands bands(n);
  machine.each(
      n * bands.count,
      SPILLWAY_BODY(Index i) {
        const T* row = a.cells + a.strides.offset + i % n * a.strides.row;
        double largest = 0;
        for (Index col = bands.begin(i / n), end = bands.begin(i / n + 1); col < end; ++col) {
          const double scale = col_scales == nullptr ? 1 : col_scales[col];
          largest = larger_size(largest, row[col * a.strides.col] * scale);
        }
        if (largest == highest<double>()) raise_to(not_finite, 1);
        parts[i] = largest;
      },
      bands.length);
  machine.each(
      n,
      SPILLWAY_BODY(Index row) {
        double largest = 0;
        for (Index i = row; i < n * bands.count; i += n) largest = larger_size(largest, parts[i]);
        scales[row] = unit_scale(largest);
      },
      bands.count);
}

/// Writes the scaled matrix, column-major, and leaves the sums of its columns' sizes in `parts`.
/// Cells that are not finite become 0, so that a library that pivots on them stays within bounds.
template <class T, class Machine>
void equilibrate(Machine& machine, Source<T> a, double* row_scales, double* col_scales,
                 double* parts, T* scaled, int* not_finite) {
  const Index n = a.rows;
  const Bands bands(n);
  find_row_scales(machine, a, nullptr, parts, row_scales, not_finite);
  find_row_scales(machine, Source<T>{a.cells, a.strides.transposed(), n, n}, row_scales, parts,
                  col_scales, not_finite);
  machine.each(
      n * bands.count,
      SPILLWAY_BODY(Index i) {
        const Index col = i % n;
        const T* cells = a.cells + a.strides.offset + col * a.strides.col;
        double sum = 0;
        for (Index row = bands.begin(i / n), end = bands.begin(i / n + 1); row < end; ++row) {
          const double cell = cells[row * a.strides.row] * row_scales[row] * col_scales[col];
          scaled[col * n + row] = fabs(cell) < highest<double>() ? static_cast<T>(cell) : 0;
          sum += fabs(cell);
        }
        parts[i] = sum;
      },
      bands.length);
  add_bands(machine, n, parts);
}

/// One step of Hager's method, whose estimate is never too high. Near a singular matrix the first
/// solution is a null vector, and its signs then pick out the inverse's largest column. The order
/// of the rows changes no norm, and the probe needs no L to make it arbitrary.
template <class T, class Machine>
void probe_lu(Machine& machine, int n, const T* factors, T* probe, Work work) {
  machine.each(n, SPILLWAY_BODY(Index i) { probe[i] = static_cast<T>(probe_cell(i)); });
  machine.trsm(TriangleForm{true, true}, n, 1, factors, probe, work);
  machine.each(n, SPILLWAY_BODY(Index i) { probe[i] = probe[i] < 0 ? -1 : 1; });
  machine.trsm(TriangleForm{true, true, true}, n, 1, factors, probe, work);
  machine.trsm(TriangleForm{true, false, true, true}, n, 1, factors, probe, work);
}

/// The verdict is left at the start of the scratch.
template <class T, class Machine>
void solve_system(Machine& machine, const SolveProblem& problem, const Launch& job) {
  const Index n = problem.n;
  const SolveScratch scratch(problem);
  auto* verdict = as<Verdict>(job.scratch);
  T* factors = as<T>(job.scratch + scratch.factors);
  std::byte* pivots = job.scratch + scratch.pivots;
  auto* row_scales = as<double>(job.scratch + scratch.scales);
  double* col_scales = row_scales + n;
  auto* parts = as<double>(job.scratch + scratch.parts);
  const Work spare{job.scratch + scratch.workspace, problem.workspace_bytes,
                   as<int>(job.scratch + sizeof(Verdict))};
  machine.zero(verdict, sizeof(Verdict));
  equilibrate(machine, Source<T>{as<T>(job.inputs[0]), problem.a, n, n}, row_scales, col_scales,
              parts, factors, &verdict->not_finite);
  machine.getrf(problem.n, factors, pivots, Work{spare.data, spare.size_bytes, &verdict->fault});

  T* x = as<T>(job.outputs[0]);
  const Index cells = n * problem.k;
  load(machine, Source<T>{as<T>(job.inputs[1]), problem.b.transposed(), problem.k, n}, x,
       &verdict->not_finite);
  machine.each(cells, SPILLWAY_BODY(Index i) { x[i] = static_cast<T>(x[i] * row_scales[i % n]); });
  machine.getrs(problem.n, problem.k, factors, pivots, x, spare);
  machine.each(cells, SPILLWAY_BODY(Index i) { x[i] = static_cast<T>(x[i] * col_scales[i % n]); });
  if (problem.tolerance == 0) return;
  T* probe = as<T>(job.scratch + scratch.probe);
  probe_lu(machine, problem.n, factors, probe, spare);
  check_condition(machine, n, Evidence<T, double>{parts, probe}, problem.tolerance,
                  job.scratch + scratch.condition, verdict);
}

template <class Machine>
void solve_any(Machine& machine, const Launch& job) {
  const auto& problem = job.arguments_as<SolveProblem>();
  if (problem.type == ElementType::float32) return solve_system<float>(machine, problem, job);
  solve_system<double>(machine, problem, job);
}

}  // namespace spillway::kernels::factor
