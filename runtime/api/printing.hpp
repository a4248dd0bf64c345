#pragma once

#include <ios>
#include <string>

#include "runtime/graph/build.hpp"

namespace spillway::detail {

/// Of a value with more cells, only so many are shown at each end of a long axis.
constexpr Index most_shown_cells = 1000;
constexpr Index shown_at_each_end = 3;

/// In NumPy's brackets. It reads the cells that it shows.
std::string cells_as_text(const Handle& matrix, const std::ios& style, bool abridges);

}  // namespace spillway::detail
