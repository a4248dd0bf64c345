// A small matrix is worked on by a `Team`, in room of its own: some lanes of a warp in shared
// memory, or one core. A team supplies
//   each(count, body)           body(i) for every i, in any order or all at once
//   greatest(count, least, of)  the greatest of `least` and of(i), none of which may be NaN
// All members run the code between those calls, which may read the room but never write to it.
#pragma once

#include <cstddef>

#include "kernels/batch/problems.hpp"
#include "kernels/factor/conditioning.hpp"

namespace spillway::kernels::batch {

template <class T>
struct Grid {
  T* cells;
  int rows, cols;
  int row_step, col_step;

  SPILLWAY_PORTABLE T& operator()(int row, int col) const {
    return cells[row * row_step + col * col_step];
  }
  [[nodiscard]] SPILLWAY_PORTABLE Grid transposed() const {
    return {cells, cols, rows, col_step, row_step};
  }
};

/// Hands a team's room out, to the widest cells first.
struct Room {
  std::byte* next;

  template <class T>
  SPILLWAY_PORTABLE T* list(int count) {
    T* const first = reinterpret_cast<T*>(next);
    next += count * sizeof(T);
    return first;
  }
  /// Rows have an odd length, so that the cells of a column lie in different banks.
  template <class T>
  SPILLWAY_PORTABLE Grid<T> grid(int rows, int cols) {
    return {list<T>(rows * (cols | 1)), rows, cols, cols | 1, 1};
  }
};

/// A task's addresses.
struct Job {
  Factor problem;
  const std::byte* inputs[2];  // NOLINT(*-avoid-c-arrays): devices index them
  std::byte* outputs[3];       // NOLINT(*-avoid-c-arrays)
  Int* verdict;
};

/// One matrix of a job.
template <class T>
struct Item {
  const Job& job;  // NOLINT(*-avoid-const-or-ref-data-members)
  Index place;

  [[nodiscard]] SPILLWAY_PORTABLE T a(Index row, Index col) const {
    return read(0, job.problem.a, row, col);
  }
  [[nodiscard]] SPILLWAY_PORTABLE T b(Index row, Index col) const {
    return read(1, job.problem.b, row, col);
  }
  [[nodiscard]] SPILLWAY_PORTABLE T read(int input, const Items& items, Index row,
                                         Index col) const {
    return reinterpret_cast<const T*>(
        job.inputs[input])[items.first.offset + place * items.step + row * items.first.row +
                           col * items.first.col];
  }
  [[nodiscard]] SPILLWAY_PORTABLE Grid<T> output(int index, int rows, int cols) const {
    return {reinterpret_cast<T*>(job.outputs[index]) + place * rows * cols, rows, cols, cols, 1};
  }
};

/// Neighbouring lanes take neighbouring cells of a row.
template <class Team, class T, class Value>
SPILLWAY_PORTABLE void fill(const Team& team, const Grid<T>& grid, const Value& value) {
  team.each(grid.cols, [&](int col) {
    for (int row = 0; row < grid.rows; ++row) grid(row, col) = static_cast<T>(value(row, col));
  });
}

/// Infinite if any cell is not finite.
template <class Team, class T>
SPILLWAY_PORTABLE double largest_size(const Team& team, const Grid<T>& grid) {
  return team.greatest(grid.rows, 0.0, [&](int row) {
    double largest = 0;
    for (int col = 0; col < grid.cols; ++col)
      largest = factor::larger_size(largest, grid(row, col));
    return largest;
  });
}

}  // namespace spillway::kernels::batch
