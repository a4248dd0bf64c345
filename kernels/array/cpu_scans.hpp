// A core runs through a chunk of a scan in the order in which its cells lie.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/array/scans.hpp"
#include "kernels/machine/cpu_machine.hpp"

namespace spillway::kernels::array {

template <bool Scans, class Form>
void run_chunk(const ChunkPass<Form>& pass, Index number) {
  const auto [first_line, place, begin, end] = pass.chunk(number);
  const Index width = std::min<Index>(pass.chunks.width, pass.chunks.lines - first_line);
  // Copies, which no store to a cell can change.
  const Form from = pass.from;
  const Form to = pass.to;
  const auto advance = [&](typename Form::State total, Index line, Index i) {
    total = Form::combine(total, from.get(line, i));
    if constexpr (Scans) to.set(line, i, total);
    return total;
  };
  std::array<typename Form::State, 32> totals{};
  for (Index k = 0; k < width; ++k) totals[k] = pass.start_of(first_line + k, place);
  if (pass.chunks.along) {
    for (Index k = 0; k < width; ++k) {
      auto total = totals[k];
      for (Index i = begin; i < end; ++i) total = advance(total, first_line + k, i);
      totals[k] = total;
    }
  } else {
    for (Index i = begin; i < end; ++i) {
      for (Index k = 0; k < width; ++k) totals[k] = advance(totals[k], first_line + k, i);
    }
  }
  if constexpr (!Scans) {
    for (Index k = 0; k < width; ++k) pass.ends.set(first_line + k, place, totals[k]);
  }
}

template <class Form>
void run_through(CpuMachine& /*machine*/, const ChunkPass<Form>& pass) {
  const auto run_one = pass.scans() ? run_chunk<true, Form> : run_chunk<false, Form>;
  CpuMachine::each(
      pass.chunks.count(), [&](Index number) { run_one(pass, number); },
      pass.chunks.width * std::min(pass.chunks.size, pass.chunks.length));
}

}  // namespace spillway::kernels::array
