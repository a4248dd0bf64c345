// The k best cells of each line. A pass cuts the lines into chunks and keeps the best of each, in
// order, and those are the next pass's lines. Equal cells stay in the order of their positions, so
// a pass breaks ties by their places in its own lines. The result is exact, whatever the chunks.
#pragma once

#include <algorithm>

#include "kernels/array/sorts.hpp"

namespace spillway::kernels {
struct CpuMachine;
struct CudaMachine;
}  // namespace spillway::kernels

namespace spillway::kernels::array {

/// A cell of a chunk. The best is the least.
template <class T>
struct alignas(2 * sizeof(T)) Candidate {
  BitsOf<T> key;
  unsigned place;

  SPILLWAY_PORTABLE bool operator<(const Candidate& other) const {
    return key < other.key || (key == other.key && place < other.place);
  }
};

template <class T>
struct BestOfChunks {
  Cells<T> from;
  const Index* from_positions;  ///< With the same strides. If null, they count up from the first.
  Index first_position;
  Index lines, length;
  Index chunks;  ///< Of each line. Each has at least k cells.
  int k;
  bool largest;
  T* values;  ///< k for each chunk, line after line.
  Index* positions;

  [[nodiscard]] SPILLWAY_PORTABLE Index start_of(Index chunk) const {
    return chunk * length / chunks;
  }
  [[nodiscard]] SPILLWAY_PORTABLE BitsOf<T> key(T cell) const {
    return static_cast<BitsOf<T>>(key_of(cell, true) ^ (largest ? every_bit<T> : 0));
  }
  /// Writes cell `i` of a line as one of its chunk's best.
  SPILLWAY_PORTABLE void keep(Index line, Index chunk, Index rank, Index i) const {
    const Index source = from.strides.offset + line * from.strides.row + i * from.strides.col;
    const Index to = (line * chunks + chunk) * k + rank;
    values[to] = from.data[source];
    positions[to] = from_positions == nullptr ? first_position + i : from_positions[source];
  }
};

// Each back end's pass, for every `Element`.
template <class T>
void select_best(CpuMachine& machine, const BestOfChunks<T>& pass);
template <class T>
void select_best(CudaMachine& machine, const BestOfChunks<T>& pass);

/// For lines so short that each cell can count those that beat it.
template <class Machine, class T>
void select_best_by_counting(Machine& machine, BestOfChunks<T> pass) {
  machine.each(
      pass.lines * pass.length,
      SPILLWAY_BODY(Index cell) {
        const Index line = cell / pass.length;
        const auto place = static_cast<unsigned>(cell % pass.length);
        const Candidate<T> own{pass.key(pass.from(line, place)), place};
        int rank = 0;
        for (unsigned i = 0; i < pass.length; ++i) {
          const Candidate<T> other{pass.key(pass.from(line, i)), i};
          rank += other < own ? 1 : 0;
        }
        if (rank < pass.k) pass.keep(line, 0, rank, place);
      },
      pass.length);
}

/// Enough to occupy the machine, if each can be long beside k: few cells of a long chunk beat the
/// k best so far.
constexpr Index chunks_for_best(Index lines, Index length, Index k, bool on_gpu) {
  const Index workers = on_gpu ? 2048 : 16;
  const Index shortest = std::max<Index>(2048, 16 * k);
  return std::max<Index>(std::min((workers + lines - 1) / lines, length / shortest), 1);
}

/// For the results of all passes but the last. A GPU has at least as many chunks as the CPU.
inline std::size_t scratch_bytes(const KeepBest& problem) {
  const Index lines = problem.lines.count;
  std::size_t size_bytes = 0;
  for (Index chunks = chunks_for_best(lines, problem.lines.length, problem.k, true); chunks > 1;
       chunks = chunks_for_best(lines, chunks * problem.k, problem.k, true)) {
    size_bytes += 2 * lines * chunks * problem.k * sizeof(Index);
  }
  return size_bytes;
}

template <class T, class Machine>
void run(Machine& machine, const KeepBest& problem, const Launch& job) {
  constexpr Index longest_counted = Machine::is_gpu ? 32 : 4;
  BestOfChunks<T> pass{};
  pass.from = {as<T>(job.inputs[0]), problem.lines.from};
  pass.from_positions = job.inputs.size() > 1 ? as<Index>(job.inputs[1]) : nullptr;
  pass.first_position = problem.first_position;
  pass.lines = problem.lines.count;
  pass.length = problem.lines.length;
  pass.k = static_cast<int>(problem.k);
  pass.largest = problem.largest;
  auto* room = as<Index>(job.scratch);
  while ((pass.chunks = chunks_for_best(pass.lines, pass.length, pass.k, Machine::is_gpu)) > 1) {
    const Index kept = pass.chunks * pass.k;
    pass.values = reinterpret_cast<T*>(room);
    pass.positions = room + pass.lines * kept;
    room += 2 * pass.lines * kept;
    select_best(machine, pass);
    pass.from = {pass.values, {0, kept, 1}};
    pass.from_positions = pass.positions;
    pass.length = kept;
  }
  pass.values = as<T>(job.outputs[0]);
  pass.positions = as<Index>(job.outputs[1]);
  if (pass.length <= longest_counted) return select_best_by_counting(machine, pass);
  select_best(machine, pass);
}

}  // namespace spillway::kernels::array
