// Picking lines by their names, sorting names into buckets, and listing the flags that are set.
#pragma once

#include "kernels/array/parts.hpp"
#include "kernels/array/scans.hpp"

namespace spillway::kernels::array {

/// The lines of a `PickLines`, in up to `Most` blocks.
template <class T, int Most>
struct Bands {
  Bands(const PickLines& problem, const Launch& job) {
    for (std::size_t i = 0; i <= problem.more_bands.size(); ++i) {
      const auto& [lines, length, from] = i == 0 ? problem.lines : problem.more_bands[i - 1];
      cells[i] = {as<T>(job.inputs[1 + i]), {from.offset - count * from.row, from.row, from.col}};
      count += lines;
    }
    first_count = problem.lines.count;
    if (Most > 1) bits = bits_in(2 * problem.more_bands[0].count - 1) - 1;
  }

  [[nodiscard]] SPILLWAY_PORTABLE Cells<T> with_line(Index line) const {
    return cells[Most == 1 || line < first_count ? 0 : 1 + ((line - first_count) >> bits)];
  }

  /// Each numbers its lines as all do together.
  Cells<T> cells[Most]{};  // NOLINT(*-c-arrays): std::array is not for device code
  Index count = 0, first_count = 0;
  int bits = 0;
};

template <class T, int MostBands, class Machine>
void pick_lines(Machine& machine, const PickLines& problem, const Launch& job) {
  const Numbers names{job.inputs[0], problem.has_short_names};
  const Bands<T, MostBands> bands(problem, job);
  const Cells<T> to{as<T>(job.outputs[0]), problem.to};
  const Strides of_names = problem.names;
  const Index first_name = problem.first_name;
  const Index count = problem.count;
  const Index length = problem.lines.length;
  const bool along = problem.to.col == 1;
  // Neighbouring GPU threads take neighbouring cells. A core takes a line if that is contiguous.
  const Index share = along && !Machine::is_gpu ? length : 1;
  const Index per_line = length / share;
  machine.each(
      count * per_line,
      SPILLWAY_BODY(Index part) {
        const Index line = along ? part / per_line : part % count;
        const Index source = names.get(of_names.offset + line * of_names.row) - first_name;
        if (source < 0 || source >= bands.count) return;
        const Cells<T> from = bands.with_line(source);
        const Index first = along ? part % per_line : part / count;
        for (Index i = first; i < first + share; ++i) to(line, i) = from(source, i);
      },
      share);
}

template <class T, class Machine>
void run(Machine& machine, const PickLines& problem, const Launch& job) {
  if (problem.more_bands.empty()) return pick_lines<BitsOf<T>, 1>(machine, problem, job);
  pick_lines<BitsOf<T>, PickLines::most_bands>(machine, problem, job);
}

inline std::size_t scratch_bytes(const BucketNames& problem) {
  return 2 * device::aligned(problem.count * sizeof(Index)) + sort_scratch_bytes(problem.count);
}

template <class Machine>
void bucket_names(Machine& machine, BucketNames problem, const Launch& job) {
  const Numbers names{job.inputs[0], problem.has_short_names};
  const Numbers low_parts{job.outputs[0], problem.gives_short_names()};
  const Numbers places{job.outputs[1], true};
  auto* ends = as<Index>(job.outputs[2]);
  const std::size_t column_bytes = device::aligned(problem.count * sizeof(Index));
  auto* buckets = as<Index>(job.scratch);
  auto* origins = as<Index>(job.scratch + column_bytes);
  machine.each(
      problem.count, SPILLWAY_BODY(Index i) {
        const Index name = names.get(problem.names.offset + i * problem.names.row);
        buckets[i] = (name - problem.first_name) >> problem.low_bits;
        origins[i] = i;
      });
  machine.sort(buckets, origins, problem.count, bits_in(problem.bucket_count),
               job.scratch + 2 * column_bytes);
  machine.each(
      problem.count, SPILLWAY_BODY(Index i) {
        const Index name = names.get(problem.names.offset + origins[i] * problem.names.row);
        low_parts.set(i, name - problem.first_name - (buckets[i] << problem.low_bits));
        places.set(origins[i], i);
      });
  machine.each(
      problem.bucket_count, SPILLWAY_BODY(Index bucket) {
        ends[bucket] = bisect(0, problem.count, [&](Index i) { return buckets[i] <= bucket; });
      });
}

template <class T, class Machine>
void run(Machine& machine, const BucketNames& problem, const Launch& job) {
  bucket_names(machine, problem, job);
}

inline std::size_t scratch_bytes(const PlaceLines& problem) {
  return Parts::scratch_bytes(problem.lengths.size());
}

template <class T, class Machine>
void run(Machine& machine, const PlaceLines& problem, const Launch& job) {
  const std::vector<Part> listed = end_to_end(job.outputs, problem.lengths);
  const Parts parts = Parts::near(machine, listed, job.scratch);
  const Numbers places{job.inputs[0], true};
  const Cells<T> from{as<T>(job.inputs[1]), problem.lines.from};
  const Index first_place = problem.first_place;
  const Index length = problem.lines.length;
  const Index share = Machine::is_gpu ? 1 : length;
  const Index per_line = length / share;
  machine.each(
      problem.lines.count * per_line,
      SPILLWAY_BODY(Index number) {
        const Index line = number / per_line;
        const Index place = places.get(line) - first_place;
        if (place < 0 || place >= parts.length) return;
        const Part part = parts.items[parts.find(place)];
        T* to = reinterpret_cast<T*>(part.data) + (place - part.begin) * length;
        const Index first = number % per_line;
        for (Index i = first; i < first + share; ++i) to[i] = from(line, i);
      },
      share);
}

inline std::size_t scratch_bytes(const SplitCells& problem) {
  return Parts::scratch_bytes(problem.lengths.size());
}

template <class T, class Machine>
void run(Machine& machine, const SplitCells& problem, const Launch& job) {
  constexpr Index stretch = Machine::is_gpu ? 1 : 4096;
  const std::vector<Part> listed = end_to_end(job.outputs, problem.lengths);
  const Parts parts = Parts::near(machine, listed, job.scratch);
  const auto* from = as<BitsOf<T>>(job.inputs[0]);
  machine.each(
      device::ceil_div(parts.length, stretch),
      SPILLWAY_BODY(Index i) {
        parts.visit(i * stretch, stretch, [&](const Part& part, Index cell) {
          reinterpret_cast<BitsOf<T>*>(part.data)[cell - part.begin] = from[cell];
        });
      },
      stretch);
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
