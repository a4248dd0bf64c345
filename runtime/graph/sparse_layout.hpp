#pragma once

#include <vector>

#include "kernels/sparse/problems.hpp"
#include "runtime/graph/layout.hpp"

namespace spillway::runtime {

inline kernels::sparse::Box box_of(const Rect& rect) {
  return {rect.rows.begin, rect.cols.begin, rect.rows.size(), rect.cols.size()};
}

struct SparseTile {
  Rect rect;
  Index count = 0;  ///< Never 0: a tile with no entries does not exist.

  [[nodiscard]] kernels::sparse::TileShape shape() const { return {box_of(rect), count}; }
  bool operator==(const SparseTile&) const = default;
};

/// How a sparse matrix is cut: into panels of columns, and each of those into aligned runs of rows.
/// It follows from the entries and the block size, never from devices or ranks.
///
/// Tile i has blocks 2i and 2i + 1 of its node: its pattern and its values. Matrices with the same
/// pattern share those blocks.
struct SparseLayout {
  Cuts panels = Cuts(0);
  std::vector<SparseTile> tiles;  ///< Panel by panel, from the top.

  bool operator==(const SparseLayout&) const = default;
};

}  // namespace spillway::runtime
