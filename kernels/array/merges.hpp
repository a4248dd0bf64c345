// Splitting sorted lines into packed parts, and merging such parts.
#pragma once

#include <algorithm>
#include <numeric>

#include "kernels/array/parts.hpp"
#include "kernels/array/problems.hpp"

namespace spillway::kernels::array {

/// Lines of keys, one after the other.
struct SortedRun {
  Word* keys;
  Index* positions;  ///< May be null.

  static SortedRun in(const device::Addresses& blocks) {
    return {as<Word>(blocks[0]), blocks.size() > 1 ? as<Index>(blocks[1]) : nullptr};
  }
  [[nodiscard]] SPILLWAY_PORTABLE SortedRun from(Index first) const {
    return {keys + first, positions == nullptr ? nullptr : positions + first};
  }
  [[nodiscard]] SPILLWAY_PORTABLE bool precedes(Index i, Index j) const {
    if (keys[i] != keys[j]) return keys[i] < keys[j];
    return positions == nullptr || positions[i] < positions[j];
  }
};

/// A block that is laid out as `Packing` says.
template <class Key>
struct Packed {
  Key* keys;
  Numbers positions;

  static SPILLWAY_PORTABLE Packed at(std::byte* data, const Packing& packing, Index length) {
    const Index key_words = (packing.lines * length * Index{sizeof(Key)} + 7) / 8;
    return {reinterpret_cast<Key*>(data), {data + 8 * key_words, packing.position_bytes == 4}};
  }
};

struct CombedPart {
  std::byte* data;
  Comb comb;
};

inline std::size_t scratch_bytes(const SplitLines& problem) {
  return problem.parts.size() * sizeof(CombedPart);
}

// Neighbours take a few cells of different parts. Then both sides use whole cache lines, whether
// the parts are interleaved or not.
template <class Key, class Machine>
void split_lines(Machine& machine, const SplitLines& problem, const Launch& job) {
  constexpr Index stretch = Machine::is_gpu ? 32 / sizeof(Key) : 64;
  std::vector<CombedPart> listed;
  Index longest = 0;
  for (const Comb& comb : problem.parts) {
    listed.push_back({job.outputs[listed.size()], comb});
    longest = std::max(longest, comb.length);
  }
  const CombedPart* parts = machine.near(listed, job.scratch);
  const auto count = static_cast<Index>(listed.size());
  const Index per_line = device::ceil_div(longest, stretch);
  const SortedRun lines = SortedRun::in(job.inputs);
  const Packing packing = problem.packing;
  const Index length = problem.length;
  machine.each(
      packing.lines * per_line * count,
      SPILLWAY_BODY(Index index) {
        const CombedPart part = parts[index % count];
        const Index line = index / count / per_line;
        const Index first = index / count % per_line * stretch;
        const SortedRun from = lines.from(line * length + part.comb.first);
        const auto to = Packed<Key>::at(part.data, packing, part.comb.length);
        for (Index i = first; i < first + stretch && i < part.comb.length; ++i) {
          const Index place = line * part.comb.length + i;
          to.keys[place] = static_cast<Key>(from.keys[i * part.comb.step]);
          if (from.positions != nullptr)
            to.positions.set(place, from.positions[i * part.comb.step]);
        }
      },
      stretch);
}

template <class T, class Machine>
void run(Machine& machine, const SplitLines& problem, const Launch& job) {
  split_lines<BitsOf<T>>(machine, problem, job);
}

template <class Key, class Machine>
void unpack(Machine& machine, Packing packing, Parts parts, SortedRun lines) {
  constexpr Index stretch = Machine::is_gpu ? 1 : 1024;
  const Index per_line = device::ceil_div(parts.length, stretch);
  machine.each(
      packing.lines * per_line,
      SPILLWAY_BODY(Index index) {
        const Index line = index / per_line;
        const SortedRun to = lines.from(line * parts.length);
        parts.visit(index % per_line * stretch, stretch, [&](const Part& part, Index cell) {
          const auto from = Packed<Key>::at(part.data, packing, part.end - part.begin);
          const Index place = line * (part.end - part.begin) + cell - part.begin;
          to.keys[cell] = from.keys[place];
          if (to.positions != nullptr) to.positions[cell] = from.positions.get(place);
        });
      },
      stretch);
}

/// Gives cells [first, last) of the merge of [begin, middle) and [middle, end).
SPILLWAY_PORTABLE void merge_stretch(SortedRun from, Index begin, Index middle, Index end,
                                     SortedRun to, Index first, Index last) {
  const Index lowest = first - (end - middle);
  Index i = bisect(lowest < begin ? begin : lowest, first < middle ? first : middle,
                   [&](Index next) { return from.precedes(next, middle + first - next - 1); });
  for (Index cell = first; cell < last; ++cell) {
    const Index j = middle + cell - i;
    const bool takes_first = j == end || (i < middle && from.precedes(i, j));
    const Index taken = takes_first ? i : j;
    to.keys[cell] = from.keys[taken];
    if (to.positions != nullptr) to.positions[cell] = from.positions[taken];
    i += takes_first ? 1 : 0;
  }
}

/// Merges neighbouring sequences of 2^level parts. Each stretch of the output finds where it starts
/// in both, and merges from there.
template <class Machine>
void merge_pairs(Machine& machine, Index line_count, Parts parts, int level, SortedRun from,
                 SortedRun to) {
  constexpr Index stretch = Machine::is_gpu ? 8 : 1024;
  const Index per_line = device::ceil_div(parts.length, stretch);
  const Index half = Index{1} << level;
  machine.each(
      line_count * per_line,
      SPILLWAY_BODY(Index index) {
        const Index start = index / per_line * parts.length;
        Index first = index % per_line * stretch;
        const Index last = first + stretch < parts.length ? first + stretch : parts.length;
        for (Index part = parts.find(first) & -(2 * half); first < last; part += 2 * half) {
          const Index end = parts.begin_of(part + 2 * half);
          merge_stretch(from.from(start), parts.begin_of(part), parts.begin_of(part + half), end,
                        to.from(start), first, end < last ? end : last);
          first = end;
        }
      },
      stretch);
}

inline int merge_levels(const MergeLines& problem) {
  const auto count = static_cast<Index>(problem.lengths.size());
  return problem.are_in_order || count == 1 ? 0 : bits_in(count - 1);
}

inline std::size_t spare_column_bytes(const MergeLines& problem) {
  const Index length = std::accumulate(problem.lengths.begin(), problem.lengths.end(), Index{0});
  return merge_levels(problem) == 0 ? 0 : problem.packing.lines * length * sizeof(Word);
}

inline std::size_t scratch_bytes(const MergeLines& problem) {
  return Parts::scratch_bytes(problem.lengths.size()) +
         (problem.packing.position_bytes > 0 ? 2 : 1) * spare_column_bytes(problem);
}

template <class T, class Machine>
void run(Machine& machine, const MergeLines& problem, const Launch& job) {
  const std::vector<Part> listed = end_to_end(job.inputs, problem.lengths);
  const Parts parts = Parts::near(machine, listed, job.scratch);
  std::byte* room = job.scratch + Parts::scratch_bytes(listed.size());
  SortedRun lines = SortedRun::in(job.outputs);
  SortedRun spare{as<Word>(room), nullptr};
  if (lines.positions != nullptr) spare.positions = as<Index>(room + spare_column_bytes(problem));
  const int levels = merge_levels(problem);
  if (levels % 2 == 1) std::swap(lines, spare);  // The last level writes the outputs.
  unpack<BitsOf<T>>(machine, problem.packing, parts, lines);
  for (int level = 0; level < levels; ++level, std::swap(lines, spare)) {
    merge_pairs(machine, problem.packing.lines, parts, level, lines, spare);
  }
}

}  // namespace spillway::kernels::array
