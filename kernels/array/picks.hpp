// Picking lines by their names, and listing the flags that are set.
#pragma once

#include "kernels/array/scans.hpp"

namespace spillway::kernels::array {

template <class T, class Machine>
void run(Machine& machine, const PickLines& problem, const Launch& job) {
  const Cells<Index> names{as<Index>(job.inputs[0]), problem.names};
  const Cells<T> from{as<T>(job.inputs[1]), problem.lines.from};
  const Cells<T> to{as<T>(job.outputs[0]), problem.to};
  const Index length = problem.lines.length;
  const bool along = problem.to.col == 1;
  // Neighbouring GPU threads take neighbouring cells. A core takes a line if that is contiguous.
  const Index share = along && !Machine::is_gpu ? length : 1;
  const Index per_line = length / share;
  machine.each(
      problem.count * per_line,
      SPILLWAY_BODY(Index part) {
        const Index line = along ? part / per_line : part % problem.count;
        const Index source = names(line, 0) - problem.first_name;
        if (source < 0 || source >= problem.lines.count) return;
        const Index first = along ? part % per_line : part / problem.count;
        for (Index i = first; i < first + share; ++i) to(line, i) = from(source, i);
      },
      share);
}

inline std::size_t scratch_bytes(const ListFlags& problem) {
  return device::aligned(problem.count * sizeof(int)) + scan_scratch_bytes(problem.count);
}

template <class T, class Machine>
void run(Machine& machine, const ListFlags& problem, const Launch& job) {
  const Cells<T> flags{as<T>(job.inputs[0]), problem.flags};
  auto* places = as<Index>(job.outputs[0]);
  auto* total = as<Index>(job.outputs[1]);
  auto* ends = as<int>(job.scratch);
  machine.each(problem.count, SPILLWAY_BODY(Index i) { ends[i] = flags(i, 0) != 0 ? 1 : 0; });
  machine.add_up(ends, problem.count, job.scratch + device::aligned(problem.count * sizeof(int)));
  machine.each(
      problem.count, SPILLWAY_BODY(Index i) {
        if (flags(i, 0) != 0) places[ends[i] - 1] = problem.first_place + i;
        if (i == 0) *total = ends[problem.count - 1];
      });
}

}  // namespace spillway::kernels::array
