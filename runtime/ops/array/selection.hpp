#pragma once

#include <vector>

#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

/// The cells that some lines would have at certain ranks, or places, if they were sorted.
struct Ranked {
  Handle cells;              ///< A row for each line.
  std::vector<Index> ranks;  ///< Of its columns. It is empty if they are all there.

  [[nodiscard]] Index column_of(Index rank) const;
};

/// Of a dense matrix of real numbers, whose lines along `axis` have all those ranks.
Ranked find_ranks(Handle matrix, Axis axis, std::vector<Index> ranks);

}  // namespace spillway::runtime::array
