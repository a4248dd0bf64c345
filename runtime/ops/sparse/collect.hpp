// A new sparse matrix from the entries, or the cells, of others.
#pragma once

#include <vector>

#include "runtime/ops/sparse/runs.hpp"

namespace spillway::runtime::sparse {

/// Some of a matrix, and where it goes.
struct Source {
  Handle matrix;           ///< If it is dense, all its cells that are not zero.
  Rect rect;               ///< As the handle sees it.
  Index row = 0, col = 0;  ///< Of that rectangle's corner in the result.
  bool drops_zeros = false;
  std::vector<Rect> holes{};  ///< Left out of a sparse matrix.

  [[nodiscard]] static Source all_of(const Handle& matrix, Index row = 0, Index col = 0) {
    return {matrix, layout_of(matrix).whole(), row, col};
  }
};

/// Entries that meet add up. Keys are numbered for `key_cols` columns, if that is set, and so read
/// in row-major order as the target's. A dense source that is pending never exists whole.
Handle collect(const Target& target, const std::vector<Source>& sources, Index key_cols = 0);

/// From two columns with the same cuts, whose every block is a run.
Handle from_keys(const EnginePtr& engine, const Target& target,
                 std::vector<Handle> keys_and_values);

/// The blocks of a pattern for some tiles of a layout, from a column with a block of positions for
/// each: those of its entries, counted row by row within the tile. Each is made where its
/// positions are. It waits for the tiles' used columns, and notes them in `layout`.
BlocksPtr patterns_from_positions(Handle positions, const std::shared_ptr<SparseLayout>& layout,
                                  Span tiles);

}  // namespace spillway::runtime::sparse
