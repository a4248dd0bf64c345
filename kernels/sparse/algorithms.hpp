// The sparse kernels, written once for both back ends. Their `Machine` also supplies:
//   each_entry(pattern, first, end, body)  body(entry, row, col) over some rows of a tile
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/machine/atomics.hpp"
#include "kernels/sparse/pattern.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::sparse {

/// Calls `body(entry, row, col)` with the place in the box of each entry that the window shows.
template <class Body>
struct ThroughWindow {
  Linear row, col;
  Box box;
  Body body;

  SPILLWAY_PORTABLE void operator()(Index entry, Index i, Index j) const {
    const Index r = at(row, i, j);
    const Index c = at(col, i, j);
    if (holds(box, r, c)) body(entry, r - box.row, c - box.col);
  }
};

template <class Machine, class Body>
void each_shown(Machine& machine, const Window& window, const Launch& job, Body body) {
  if (window.first_row >= window.end_row) return;
  machine.each_entry(Pattern(window.tile, job.inputs[0]), window.first_row, window.end_row,
                     ThroughWindow<Body>{window.row, window.col, window.box, body});
}

template <class T, class Machine>
void run(Machine& machine, const FindRows& problem, const Launch& job) {
  const Pattern pattern(problem.tile, job.inputs[0]);
  auto* entries = as<Index>(job.outputs[0]);
  machine.each(
      2, SPILLWAY_BODY(Index i) {
        entries[i] = pattern.begin_of(i == 0 ? problem.first_row : problem.end_row);
      });
}

template <class T, class Machine>
void run(Machine& machine, const ListTile& problem, const Launch& job) {
  const T* values = as<T>(job.inputs[1]);
  auto* keys = as<Index>(job.outputs[0]);
  machine.each_entry(
      Pattern(problem.tile, job.inputs[0]), problem.first_row, problem.end_row,
      SPILLWAY_BODY(Index entry, Index row, Index col) {
        const bool kept =
            holds(problem.box, row, col) && !(problem.drops_zeros && values[entry] == 0);
        keys[entry - problem.first_entry] = kept ? at(problem.key, row, col) : -1;
      });
}

/// A box of `DropBoxes`, counted within the tile. The rows of all the boxes are numbered in turn.
struct NumberedBox {
  Index end_number;  ///< Past that of its last row.
  Index end_row, first_col, end_col;
};

/// Where boxes overlap, several threads may do this to one key.
SPILLWAY_PORTABLE void leave_out(Index& key) {
#ifdef __CUDACC__
  key = -1;
#else
  __atomic_store_n(&key, -1, __ATOMIC_RELAXED);
#endif
}

inline std::size_t scratch_bytes(const DropBoxes& problem) {
  return problem.boxes.size() * sizeof(NumberedBox);
}

template <class T, class Machine>
void run(Machine& machine, const DropBoxes& problem, const Launch& job) {
  const Pattern pattern(problem.tile, job.inputs[0]);
  std::vector<NumberedBox> numbered;
  numbered.reserve(problem.boxes.size());
  Index rows = 0;
  Index widest = 0;
  for (const Box& box : problem.boxes) {
    rows += box.rows;
    widest = std::max(widest, std::min(box.cols, pattern.count));
    const Index col = box.col - pattern.box.col;
    numbered.push_back({rows, box.row - pattern.box.row + box.rows, col, col + box.cols});
  }
  if (rows == 0 || widest == 0) return;
  const NumberedBox* boxes = machine.near(numbered, job.scratch);
  const auto box_count = static_cast<Index>(numbered.size());
  auto* keys = as<Index>(job.outputs[0]);
  // GPU threads share a row, the more of them the fewer rows there are, since one may be long.
  const Index lanes =
      Machine::is_gpu ? std::min(widest, std::clamp<Index>((1 << 18) / rows, 8, 1024)) : 1;
  const auto drop = SPILLWAY_BODY(Index i) {
    const Index number = i / lanes;
    const NumberedBox box =
        boxes[bisect(0, box_count, [&](Index other) { return boxes[other].end_number <= number; })];
    const Index row = box.end_row - (box.end_number - number);
    const Index begin = pattern.begin_of(row);
    const Index end = pattern.end_of(row, begin, pattern.count);
    const Index first =
        bisect(begin, end, [&](Index entry) { return pattern.columns[entry] < box.first_col; });
    const Index last =
        bisect(first, end, [&](Index entry) { return pattern.columns[entry] < box.end_col; });
    for (Index entry = first + i % lanes; entry < last; entry += lanes) leave_out(keys[entry]);
  };
  machine.each(rows * lanes, drop, bits_in(pattern.count));
}

template <class T, class Machine>
void run(Machine& machine, const ListCells& problem, const Launch& job) {
  const T* cells = as<T>(job.inputs[0]);
  auto* keys = as<Index>(job.outputs[0]);
  const Box box = problem.box;
  machine.each(
      box.rows * box.cols, SPILLWAY_BODY(Index i) {
        const Index key = (box.row + i / box.cols) * problem.matrix_cols + box.col + i % box.cols;
        keys[i] = cells[i] == 0 ? -1 : key;
      });
}

inline std::size_t scratch_bytes(const SortRun& problem) {
  return sort_scratch_bytes(problem.count);
}

template <class T, class Machine>
void run(Machine& machine, const SortRun& problem, const Launch& job) {
  const Index* old_keys = as<Index>(job.inputs[0]);
  const T* old_values = as<T>(job.inputs[1]);
  auto* keys = as<Index>(job.outputs[0]);
  T* values = as<T>(job.outputs[1]);
  machine.each(
      problem.count, SPILLWAY_BODY(Index i) {
        Index key = old_keys[i];
        if (const Index width = problem.panel_cols; key >= 0 && width != problem.cols) {
          const Index col = key % problem.cols;
          key = (col / width * problem.rows + key / problem.cols) * width + col % width;
        }
        keys[i] = key < 0 ? problem.limit : key;
        values[i] = old_values[i];
      });
  machine.sort(keys, values, problem.count, bits_in(problem.limit), job.scratch);
}

inline std::size_t scratch_bytes(const SearchKeys& problem) {
  return problem.bounds.size() * sizeof(Index);
}

template <class T, class Machine>
void run(Machine& machine, const SearchKeys& problem, const Launch& job) {
  const Index* keys = as<Index>(job.inputs[0]);
  const Index* bounds = machine.near(problem.bounds, job.scratch);
  auto* places = as<Index>(job.outputs[0]);
  const Index count = problem.count;
  machine.each(
      static_cast<Index>(problem.bounds.size()), SPILLWAY_BODY(Index i) {
        places[i] = bisect(0, count, [&](Index place) { return keys[place] < bounds[i]; });
      });
}

/// A first pass marks every so many keys. Few of the others then raise a mark, which would
/// otherwise be all of them where columns ascend with the rows.
constexpr Index marking_sample = 256;

SPILLWAY_PORTABLE void mark_column(const Stripes& stripes, Index* marks, Index key) {
  if (stripes.cols == 0) return;
  const bool is_power_of_two = (stripes.cols & (stripes.cols - 1)) == 0;
  const Index col = is_power_of_two ? key & (stripes.cols - 1) : key % stripes.cols;
  Index* its = marks + 2 * (col >> stripes.shift);
  raise_if_below(its, stripes.cols - col);
  raise_if_below(its + 1, col + 1);
}

template <class T, class Machine>
void run(Machine& machine, const MarkStripes& problem, const Launch& job) {
  const Index* keys = as<Index>(job.inputs[0]);
  auto* marks = as<Index>(job.outputs[0]);
  machine.zero(marks, problem.stripes.mark_count() * sizeof(Index));
  for (const Index step : {marking_sample, Index{1}}) {
    machine.each(
        problem.count / step,
        SPILLWAY_BODY(Index i) { mark_column(problem.stripes, marks, keys[i * step]); });
  }
}

inline std::size_t scratch_bytes(const CombineRun& problem) {
  return device::aligned(problem.count * sizeof(int)) + scan_scratch_bytes(problem.count);
}

template <class T, class Machine>
void run(Machine& machine, const CombineRun& problem, const Launch& job) {
  const Index* keys = as<Index>(job.inputs[0]);
  const T* values = as<T>(job.inputs[1]);
  auto* new_keys = as<Index>(job.outputs[0]);
  T* sums = as<T>(job.outputs[1]);
  auto* total = as<Index>(job.outputs[2]);
  auto* firsts = as<int>(job.scratch);
  const Index count = problem.count;
  Index* marks = total + 1;
  if (problem.stripes.cols > 0) machine.zero(marks, problem.stripes.mark_count() * sizeof(Index));
  machine.each(
      count, SPILLWAY_BODY(Index i) {
        const bool kept = keys[i] >= 0 && keys[i] < problem.limit;
        if (kept && i % marking_sample == 0) mark_column(problem.stripes, marks, keys[i]);
        firsts[i] = kept && (i == 0 || keys[i] != keys[i - 1]) ? 1 : 0;
      });
  machine.add_up(firsts, count, job.scratch + device::aligned(count * sizeof(int)));
  machine.each(
      count, SPILLWAY_BODY(Index i) {
        if (i == 0) *total = firsts[count - 1];
        if (i >= firsts[count - 1]) new_keys[i] = problem.limit;
        if (firsts[i] == (i == 0 ? 0 : firsts[i - 1])) return;
        Running<T> sum = values[i];
        for (Index next = i + 1; next < count && keys[next] == keys[i]; ++next) {
          sum = plus<Running<T>>(sum, values[next]);
        }
        mark_column(problem.stripes, marks, keys[i]);
        new_keys[firsts[i] - 1] = keys[i];
        sums[firsts[i] - 1] = static_cast<T>(sum);
      });
}

template <class T, class Machine>
void run(Machine& machine, const ConvertValues& problem, const Launch& job) {
  using Other = std::conditional_t<std::is_same_v<T, float>, double, float>;
  const T* from = as<T>(job.inputs[0]);
  auto* to = as<Other>(job.outputs[0]);
  machine.each(problem.count, SPILLWAY_BODY(Index i) { to[i] = static_cast<Other>(from[i]); });
}

template <class T, class Machine>
void run(Machine& machine, const FillPattern& problem, const Launch& job) {
  const Index* keys = as<Index>(job.inputs[0]);
  const Pattern pattern(problem.tile, job.outputs[0]);
  machine.each(
      pattern.count, SPILLWAY_BODY(Index i) {
        const Index key = keys[i] - problem.first_key;
        pattern.columns[i] = static_cast<int>(key % problem.panel_cols);
        if (pattern.lists_rows) pattern.rows[i] = static_cast<int>(key / problem.panel_cols);
      });
  machine.each(
      pattern.lists_rows ? 0 : pattern.box.rows + 1, SPILLWAY_BODY(Index row) {
        const Index bound = problem.first_key + row * problem.panel_cols;
        pattern.rows[row] =
            static_cast<int>(bisect(0, pattern.count, [&](Index i) { return keys[i] < bound; }));
      });
  machine.each(
      pattern.chunks + 1, SPILLWAY_BODY(Index chunk) {
        const Index items = pattern.items_before(chunk);
        pattern.chunk_rows[chunk] = static_cast<int>(bisect(0, pattern.box.rows, [&](Index row) {
          return pattern.begin_of(row + 1) + row + 1 <= items;
        }));
      });
}

template <class T, class Machine>
void run(Machine& machine, const Scatter& problem, const Launch& job) {
  T* cells = as<T>(job.outputs[0]);
  const Box box = problem.window.box;
  if (problem.clears) machine.zero(cells, box.rows * box.cols * sizeof(T));
  if (problem.window.tile.count == 0) return;
  const T* values = problem.marks ? nullptr : as<T>(job.inputs[1]);
  each_shown(
      machine, problem.window, job, SPILLWAY_BODY(Index entry, Index row, Index col) {
        cells[row * box.cols + col] = values == nullptr ? T{1} : values[entry];
      });
}

template <class T, class Machine>
void run(Machine& machine, const PickCells& problem, const Launch& job) {
  const T* cells = as<T>(job.inputs[1]);
  T* values = as<T>(job.outputs[0]);
  const Index width = problem.window.box.cols;
  each_shown(
      machine, problem.window, job, SPILLWAY_BODY(Index entry, Index row, Index col) {
        values[entry] = cells[row * width + col];
      });
}

template <class T, class Machine>
void run(Machine& machine, const PickEntries& problem, const Launch& job) {
  T* values = as<T>(job.outputs[0]);
  if (problem.clears) machine.zero(values, problem.window.tile.count * sizeof(T));
  if (problem.other_count == 0) return;
  const Pattern other({problem.window.box, problem.other_count}, job.inputs[1]);
  const T* others = problem.marks ? nullptr : as<T>(job.inputs[2]);
  each_shown(
      machine, problem.window, job, SPILLWAY_BODY(Index entry, Index row, Index col) {
        const Index end = other.begin_of(row + 1);
        const Index found =
            bisect(other.begin_of(row), end, [&](Index i) { return other.columns[i] < col; });
        if (found == end || other.columns[found] != col) return;
        values[entry] = others == nullptr ? T{1} : others[found];
      });
}

template <class T, class Machine>
void run(Machine& machine, const AddDots& problem, const Launch& job) {
  const T* left = as<T>(job.inputs[1]);
  const T* right = as<T>(job.inputs[2]);
  using S = Running<T>;
  S* values = as<S>(job.outputs[0]);
  const Index length = problem.length;
  if (problem.clears) machine.zero(values, problem.window.tile.count * sizeof(S));
  each_shown(
      machine, problem.window, job, SPILLWAY_BODY(Index entry, Index row, Index col) {
        S sum = values[entry];
        for (Index k = 0; k < length; ++k) {
          sum = plus<S>(sum, times(left[row * length + k], right[col * length + k]));
        }
        values[entry] = sum;
      });
}

/// Whether offsets for a tile that lists its rows cost less than so many searches in it.
constexpr bool is_worth_offsets(const TileShape& tile, Index lookups) {
  return tile.lists_rows() && tile.box.rows <= lookups;
}

constexpr std::size_t offsets_bytes(const TileShape& tile, Index lookups) {
  return is_worth_offsets(tile, lookups) ? device::aligned((tile.box.rows + 1) * sizeof(int)) : 0;
}

/// A tile's pattern, in which so many rows will be looked up.
template <class Machine>
Pattern for_lookups(Machine& machine, const TileShape& tile, std::byte* block, Index lookups,
                    std::byte* scratch) {
  const Pattern stored(tile, block);
  if (!is_worth_offsets(tile, lookups)) return stored;
  auto* offsets = as<int>(scratch);
  machine.each(
      tile.box.rows + 1,
      SPILLWAY_BODY(Index row) { offsets[row] = static_cast<int>(stored.begin_of(row)); });
  Pattern with_offsets = stored;
  with_offsets.rows = offsets;
  with_offsets.lists_rows = false;
  return with_offsets;
}

inline std::size_t scratch_bytes(const CountProducts& problem) {
  return offsets_bytes(problem.right, problem.left.count) + scan_scratch_bytes(problem.left.count);
}

template <class T, class Machine>
void run(Machine& machine, const CountProducts& problem, const Launch& job) {
  const Pattern left(problem.left, job.inputs[0]);
  const Pattern right = for_lookups(machine, problem.right, job.inputs[1], left.count, job.scratch);
  auto* ends = as<Index>(job.outputs[0]);
  auto* total = as<Index>(job.outputs[1]);
  machine.each(
      left.count, SPILLWAY_BODY(Index i) {
        const Index k = left.box.col + left.columns[i] - right.box.row;
        ends[i] = k < 0 || k >= right.box.rows ? 0 : right.begin_of(k + 1) - right.begin_of(k);
      });
  machine.add_up(ends, left.count, job.scratch + offsets_bytes(problem.right, left.count));
  machine.each(1, SPILLWAY_BODY(Index /*only*/) { *total = ends[left.count - 1]; });
}

inline std::size_t scratch_bytes(const ListProducts& problem) {
  return offsets_bytes(problem.right, problem.count);
}

template <class T, class Machine>
void run(Machine& machine, const ListProducts& problem, const Launch& job) {
  const Pattern left(problem.left, job.inputs[0]);
  const T* left_values = as<T>(job.inputs[1]);
  const Pattern right =
      for_lookups(machine, problem.right, job.inputs[2], problem.count, job.scratch);
  const T* right_values = as<T>(job.inputs[3]);
  const Index* ends = as<Index>(job.inputs[4]);
  auto* keys = as<Index>(job.outputs[0]);
  T* values = as<T>(job.outputs[1]);
  // A core searches for the first product of a stretch, and walks on from there.
  constexpr Index stretch = Machine::is_gpu ? 1 : 4096;
  const auto list = SPILLWAY_BODY(Index part) {
    Index product = problem.first + part * stretch;
    const Index end = problem.first +
                      ((part + 1) * stretch < problem.count ? (part + 1) * stretch : problem.count);
    Index a = bisect(0, left.count, [&](Index entry) { return ends[entry] <= product; });
    Index row = left.row_of(a);
    while (true) {
      const Index k = left.box.col + left.columns[a] - right.box.row;
      const Index shift = right.begin_of(k + 1) - ends[a];
      const Index first_key = (left.box.row + row) * problem.matrix_cols + right.box.col;
      for (const Index last = ends[a] < end ? ends[a] : end; product < last; ++product) {
        keys[product - problem.first] = first_key + right.columns[product + shift];
        values[product - problem.first] = times(left_values[a], right_values[product + shift]);
      }
      if (product == end) return;
      while (ends[a] <= product) ++a;
      row = left.row_from(row, a);
    }
  };
  machine.each(device::ceil_div(problem.count, stretch), list, stretch);
}

}  // namespace spillway::kernels::sparse
