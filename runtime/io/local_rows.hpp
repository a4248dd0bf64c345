// Matrices whose rows each rank passes or takes a run of, stacked in rank order. The matrix is cut
// and dealt as any other is, so its results keep their bits however the rows were spread.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// Where each rank's rows start, and after them the total. `check` runs first.
/// @throws what `check` throws on any rank, or ShapeError if the ranks' `cols` differ.
std::vector<Index> stack_local_rows(Engine& engine, std::string_view operation, ElementType type,
                                    Index local_rows, Index cols,
                                    const std::function<void()>& check);

Handle from_local_rows(const EnginePtr& engine, ElementType type, Index local_rows, Index cols,
                       const void* cells, std::size_t count);

/// `cells` gives the memory for this rank's rows, once the counts are known to be right.
void to_local_rows(const Handle& matrix, Index local_rows, const std::function<void*()>& cells);

}  // namespace spillway::runtime
