// Checks of users' arguments. `operation` names the call in the message.
#pragma once

#include <span>
#include <spillway/range.hpp>
#include <string_view>

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

/// @throws ArgumentError if the matrix holds nothing, or a forked child has inherited it.
void check_assigned(std::string_view operation, const Handle& matrix);

/// @throws ArgumentError if either holds nothing, or they belong to different runtimes.
void check_together(std::string_view operation, const Handle& first, const Handle& other);

/// @throws ArgumentError if it is none of the three.
void check_axis(std::string_view operation, Axis axis);

/// @throws ShapeError if a range is reversed or out of bounds.
Rect checked_rect(std::string_view operation, const Handle& matrix, Range rows, Range cols);

/// @throws ShapeError unless `count` is the number of cells.
void check_cell_count(std::string_view operation, const Layout& layout, std::size_t count);

/// @throws ArgumentError, naming the position, unless these are the arrays of a CSR matrix.
void check_csr(std::string_view operation, Index rows, Index cols, std::span<const Index> offsets,
               std::span<const Index> columns, std::size_t value_count);

}  // namespace spillway::runtime
