// Changing a dense matrix's cuts altogether, as from panels of rows to panels of columns.
#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// The matrix cut as `layout`, unless it is so already, with its blocks dealt out afresh.
Handle rearrange(Handle matrix, const Layout& layout);

/// A matrix from which each block of `layout` is cheap to take: the same one, unless its own blocks
/// and those cross.
Handle readable_as(Handle matrix, const Layout& layout);

}  // namespace spillway::runtime
