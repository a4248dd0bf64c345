// Cells of any type, as those of a working type that other kernels than fused ones can take. A
// matrix of a working type stays as it is, and may be sparse.
#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// Cells to add up or multiply. Those of `uint64` wrap around to `Index`, which has the same sums.
Handle as_terms(Handle matrix);
/// The same for a matrix product, which takes 16-bit reals as they are.
Handle as_factors(Handle matrix);
/// Sums or products of such terms, in the `total_type` of the cells that those came from.
Handle from_totals(Handle totals, ElementType cells);

/// Cells that compare as the matrix's do, and are no wider than they must be.
Handle as_keys(Handle matrix);
/// The cells that keys stand for. Those out of the type's range give its nearest value.
Handle from_keys(Handle keys, ElementType type);

}  // namespace spillway::runtime
