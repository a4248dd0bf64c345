// The steps of a tiled LU that are not products or triangular solves: choosing a panel's pivots,
// and working out the exchanges of rows that bring them to its top.
#pragma once

#include "kernels/factor/work.hpp"

namespace spillway::kernels::factor {

/// The row, from 0, that ends in place `row` after LAPACK's exchanges. It is always below the step
/// that is traced back, so it moves only if it was the pivot.
template <class Pivot>
SPILLWAY_PORTABLE Index origin_of(const Pivot* pivots, Index row) {
  auto source = static_cast<int>(pivots[row]);
  for (auto step = static_cast<int>(row); step > 0; --step) {
    if (static_cast<int>(pivots[step - 1]) == source) source = step;
  }
  return source - 1;
}

/// Factors a copy in `room`, which is laid out as the machine likes best.
template <class T, class Machine>
Source<T> factor_stack(Machine& machine, Source<T> stack, T* room, std::byte* pivots,
                       Verdict* verdict, Work work) {
  const auto m = static_cast<int>(stack.rows);
  const auto n = static_cast<int>(stack.cols);
  if constexpr (Machine::is_gpu) {
    if (machine.template can_getrf_by_rows<T>(m)) {
      load(machine, stack, room, &verdict->not_finite);
      machine.getrf_by_rows(m, n, room, pivots, work);
      return {room, {0, n, 1}, m, n};
    }
  }
  load(machine, Source<T>{stack.cells, stack.strides.transposed(), n, m}, room,
       &verdict->not_finite);
  machine.getrf(m, n, room, pivots, work);
  return {room, {0, 1, m}, m, n};
}

template <class T, class Machine>
void write_pivot_factors(Machine& machine, const Problem& problem, Source<T> factors, T* packed,
                         T* negated, Verdict* verdict) {
  const Index n = problem.cols;
  const bool allows_zero_pivots = problem.allows_zero_pivots;
  machine.each(
      n * n, SPILLWAY_BODY(Index i) {
        const Index row = i / n;
        const Index col = i - row * n;
        const T cell = factors(row, col);
        const bool lacks_pivot = row == col && cell == 0;
        if (!(fabs(cell) < highest<T>())) raise_to(&verdict->not_finite, 1);
        packed[i] = cell;
        negated[i] = lacks_pivot ? -1 : col < row ? 0 : -cell;
        if (lacks_pivot && !allows_zero_pivots)
          raise_to(&verdict->fault, static_cast<int>(n - row));
      });
}

template <class T, class Machine>
void choose_pivots(Machine& machine, const Problem& problem, const Launch& job,
                   const Scratch& scratch, Verdict* verdict, Work spare) {
  const Index m = problem.rows;
  const Index n = problem.cols;
  const Source<T> stack{as<T>(job.inputs[0]), problem.a, m, n};
  auto* pivots = as<typename Machine::Pivot>(job.scratch + scratch.vectors);
  T* square = as<T>(job.outputs[0]);
  auto* names = as<Index>(job.outputs[1]);
  const Source<T> factors = factor_stack(machine, stack, as<T>(job.scratch + scratch.copy),
                                         job.scratch + scratch.vectors, verdict, spare);
  machine.each(n, SPILLWAY_BODY(Index row) { names[row] = origin_of(pivots, row); }, n);
  if (problem.is_last_round) {
    write_pivot_factors(machine, problem, factors, square, as<T>(job.outputs[2]), verdict);
  } else {
    machine.each(n * n, SPILLWAY_BODY(Index i) { square[i] = stack(names[i / n], i % n); });
  }
  const Index* earlier = job.inputs.size() > 1 ? as<Index>(job.inputs[1]) : nullptr;
  const Index shift = problem.first_name - (earlier != nullptr ? n : 0);
  machine.each(
      n, SPILLWAY_BODY(Index row) {
        const Index place = names[row];
        names[row] = earlier != nullptr && place < n ? earlier[place] : place + shift;
      });
}

// The exchanges fall into cycles, none of which has more than one row from below the top.
template <class T, class Machine>
void run(Machine& machine, const ListExchanges& problem, const Launch& job) {
  const Index first = problem.first;
  const Index end = first + problem.count;
  const Index* winners = as<Index>(job.inputs[0]);
  auto* sources = as<Index>(job.outputs[0]);
  Index* targets = sources + problem.rows;
  Index* swaps = targets + problem.rows;
  machine.each(
      problem.rows, SPILLWAY_BODY(Index row) {
        sources[row] = row >= first && row < end ? winners[row - first] : -1;
        targets[row] = -1;
        swaps[row] = 0;
      });
  machine.each(problem.count, SPILLWAY_BODY(Index i) { targets[winners[i]] = first + i; });
  machine.each(
      problem.count, SPILLWAY_BODY(Index i) {
        const Index place = first + i;
        Index next = winners[i];
        while (next > place && next < end) next = winners[next - first];
        swaps[place] = next == place ? 0 : 1;  // The lowest row of a cycle at the top needs none.
        if (winners[i] < end) return;
        Index loser = place;
        while (targets[loser] >= 0) loser = targets[loser];
        sources[winners[i]] = loser;
      });
  machine.each(
      problem.count, SPILLWAY_BODY(Index i) {
        if (winners[i] >= end) targets[sources[winners[i]]] = winners[i];
      });
}

}  // namespace spillway::kernels::factor
