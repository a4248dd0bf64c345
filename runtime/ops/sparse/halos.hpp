// The columns that a tile's entries lie in, and so the rows that it reads of a dense operand.
#pragma once

#include <span>

#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::runtime::sparse {

/// From the marks that a kernel has left for a tile in `panel`.
UsedColumns used_columns(const problems::Stripes& stripes, std::span<const Index> marks,
                         Span panel);

/// Whether the tiles read so little of their panels that each had better pull its own rows of a
/// dense operand, than all share a copy of their panel's.
bool reads_windows(const SparseLayout& layout);

/// Row-major cells, whose first is in the first row of `tile.used_span()`. Only the rows that the
/// tile reads are sure to be set, and only those come from other sites to that of `own`.
Tile pull_window(const Input& dense, const SparseTile& tile, Span cols, Step& own);

}  // namespace spillway::runtime::sparse
