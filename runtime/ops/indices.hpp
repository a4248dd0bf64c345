// Vectors whose cells are the numbers of rows, columns or groups.
#pragma once

#include <string_view>

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// Waits for the one cell of a dense matrix of `Index`.
Index read_index(const Handle& matrix);

/// Dense, and upright. @throws ShapeError unless it is a row or a column, or has no cells.
Handle as_column(std::string_view operation, const Handle& vector);

/// The same, once its cells are known to lie in [0, extent), for which it may wait.
/// @throws ArgumentError, naming the position. `what` is a cell's name there.
Handle checked_indices(std::string_view operation, std::string_view what, const Handle& vector,
                       Index extent);

/// Whether its cells are known to lie in [0, extent), or those of a matrix that it is a slice of.
[[nodiscard]] bool is_known_below(std::shared_ptr<Node> node, Index extent);

}  // namespace spillway::runtime
