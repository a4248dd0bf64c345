// What the kernels that join or split many blocks in one launch have in common.
#pragma once

#include <vector>

#include "kernels/machine/machine.hpp"

namespace spillway::kernels::array {

/// Whole numbers from 0 up, in 32 bits or in 64.
struct Numbers {
  std::byte* data;
  bool are_short;

  [[nodiscard]] SPILLWAY_PORTABLE Index get(Index i) const {
    return are_short ? Index{reinterpret_cast<unsigned*>(data)[i]}
                     : reinterpret_cast<Index*>(data)[i];
  }
  SPILLWAY_PORTABLE void set(Index i, Index number) const {
    if (are_short) {
      reinterpret_cast<unsigned*>(data)[i] = static_cast<unsigned>(number);
    } else {
      reinterpret_cast<Index*>(data)[i] = number;
    }
  }
};

/// A block that holds a stretch of a line.
struct Part {
  std::byte* data;
  Index begin, end;
};

inline std::vector<Part> end_to_end(const device::Addresses& blocks,
                                    const std::vector<Index>& lengths) {
  std::vector<Part> parts;
  parts.reserve(lengths.size());
  for (const Index length : lengths) {
    const Index begin = parts.empty() ? 0 : parts.back().end;
    parts.push_back({blocks[parts.size()], begin, begin + length});
  }
  return parts;
}

/// The parts of a line, none of them empty, where a kernel can read them.
struct Parts {
  const Part* items;
  Index count, length;

  static std::size_t scratch_bytes(std::size_t part_count) {
    return device::aligned(part_count * sizeof(Part));
  }
  template <class Machine>
  static Parts near(Machine& machine, const std::vector<Part>& parts, std::byte* scratch) {
    return {machine.near(parts, scratch), static_cast<Index>(parts.size()), parts.back().end};
  }

  [[nodiscard]] SPILLWAY_PORTABLE Index find(Index cell) const {
    return bisect(0, count, [&](Index i) { return items[i].end <= cell; });
  }
  /// Those past the last begin at the line's end.
  [[nodiscard]] SPILLWAY_PORTABLE Index begin_of(Index part) const {
    return part < count ? items[part].begin : length;
  }
  /// Calls `body(part, cell)` for up to `most` cells, from `cell` on.
  template <class Body>
  SPILLWAY_PORTABLE void visit(Index cell, Index most, Body body) const {
    const Index last = cell + most < length ? cell + most : length;
    for (Index i = find(cell); cell < last; ++i) {
      const Part part = items[i];
      for (const Index end = part.end < last ? part.end : last; cell < end; ++cell) {
        body(part, cell);
      }
    }
  }
};

}  // namespace spillway::kernels::array
