#pragma once

#include <cstring>

#include "kernels/array/scans.hpp"

namespace spillway::kernels::array {

template <class T>
constexpr Word sign_bit = Word{1} << (8 * sizeof(T) - 1);
template <class T>
constexpr Word every_bit = sign_bit<T> | (sign_bit<T> - 1);

/// Every NaN gets the highest key, which is a NaN's too.
template <class T>
SPILLWAY_PORTABLE Word key_of(T cell, bool joins_zeros) {
  if (is_nan(cell)) return every_bit<T>;
  if (joins_zeros && cell == 0) cell = 0;
  BitsOf<T> bits = 0;
  memcpy(&bits, &cell, sizeof(T));
  return bits ^ (is_real<T> && (bits & sign_bit<T>) != 0 ? every_bit<T> : sign_bit<T>);
}

template <class T>
SPILLWAY_PORTABLE T cell_of(Word key) {
  return from_bits<T>(key ^ (is_real<T> && (key & sign_bit<T>) == 0 ? every_bit<T> : sign_bit<T>));
}

/// For lines so short that each cell can count those below it.
template <class Machine, class T>
void sort_by_counting(Machine& machine, SortLines problem, Cells<T> from, Index* keys,
                      Index* positions) {
  const Index length = problem.lines.length;
  machine.each(
      problem.lines.count * length,
      SPILLWAY_BODY(Index cell) {
        const Index line = cell / length;
        const Index i = cell % length;
        const Word key = key_of(from(line, i), problem.joins_zeros);
        Index to = line * length;
        for (Index j = 0; j < length; ++j) {
          const Word other = key_of(from(line, j), problem.joins_zeros);
          to += other < key || (other == key && j < i) ? 1 : 0;
        }
        keys[to] = static_cast<Index>(key);
        positions[to] = problem.first_position + i;
      },
      length);
}

inline std::size_t scratch_bytes(const SortLines& problem) {
  return sort_scratch_bytes(problem.lines.count * problem.lines.length);
}

template <class T, class Machine>
void run(Machine& machine, const SortLines& problem, const Launch& job) {
  constexpr Index longest_counted = Machine::is_gpu ? 64 : 16;
  constexpr Index shortest_alone = Machine::is_gpu ? 1 << 19 : 1 << 16;
  constexpr int key_bits = 8 * sizeof(T);
  const Cells<T> from{as<T>(job.inputs[0]), problem.lines.from};
  const Index length = problem.lines.length;
  const Index cells = problem.lines.count * length;
  auto* keys = as<Index>(job.outputs[0]);
  auto* places = as<Index>(job.outputs[1]);
  if (length <= longest_counted) return sort_by_counting(machine, problem, from, keys, places);

  const bool alone = problem.lines.count == 1 || length >= shortest_alone;
  machine.each(
      cells, SPILLWAY_BODY(Index i) {
        keys[i] = static_cast<Index>(key_of(from(i / length, i % length), problem.joins_zeros));
        places[i] = alone ? problem.first_position + i % length : i;
      });
  if (alone) {
    for (Index first = 0; first < cells; first += length) {
      machine.sort(keys + first, places + first, length, key_bits, job.scratch);
    }
    return;
  }
  // All cells together, and then stably by their lines.
  machine.sort(keys, places, cells, key_bits, job.scratch);
  machine.each(cells, SPILLWAY_BODY(Index i) { keys[i] = places[i] / length; });
  machine.sort(keys, places, cells, bits_in(problem.lines.count - 1), job.scratch);
  machine.each(
      cells, SPILLWAY_BODY(Index i) {
        const Index place = places[i] % length;
        keys[i] = static_cast<Index>(key_of(from(keys[i], place), problem.joins_zeros));
        places[i] = problem.first_position + place;
      });
}

template <class T, class Machine>
void run(Machine& machine, const RestoreCells& problem, const Launch& job) {
  const Word* keys = as<Word>(job.inputs[0]);
  T* cells = as<T>(job.outputs[0]);
  machine.each(problem.count, SPILLWAY_BODY(Index i) { cells[i] = cell_of<T>(keys[i]); });
}

}  // namespace spillway::kernels::array
