// Columns with a value for each entry of a pattern, taken from another matrix. The view gives that
// matrix's cell for each of the pattern's.
#pragma once

#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::runtime::sparse {

/// The cells of a dense matrix.
Handle pick_cells(const Tiles& tiles, const Handle& dense, const View& view);

/// Those of a sparse one; or with `marks`, 1 where it has an entry.
Handle pick_entries(const Tiles& tiles, const Tiles& other, const View& view, bool marks);

/// Those of the product of two dense matrices, as a dot product each, in `double`.
Handle pick_dots(const Tiles& tiles, const Handle& left, const Handle& right, const View& view);

}  // namespace spillway::runtime::sparse
