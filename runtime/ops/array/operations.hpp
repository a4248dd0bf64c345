// Scans, sorts and selections of dense matrices. They evaluate their operands and queue their own
// tasks. Arguments have been checked.
#pragma once

#include "kernels/array/problems.hpp"
#include "runtime/ops/direct.hpp"

namespace spillway::runtime::array {

namespace problems = kernels::array;

// scans.cpp
Handle scan(Reduction reduction, const Handle& matrix, Axis axis);

// reshape.cpp
Handle reshape(const Handle& matrix, Index rows, Index cols);

// picking.cpp
/// Whether `take` is cheap: it tries each band of blocks for each block of its result.
bool has_few_bands(const Cuts& cuts);
/// The rows, or the columns, that a column names.
Handle take(const Handle& matrix, const Handle& names, bool takes_rows);
/// These wait for the number of cells that are not zero in `mask`, which is a column.
Handle filter_rows(const Handle& matrix, const Handle& mask);
Handle places_of_flags(const Handle& mask);

// groups.cpp
/// Whether `sum_by_group` can keep a table of so many groups.
bool has_few_groups(const Handle& matrix, Index count);
Handle sum_by_group(const Handle& matrix, const Handle& groups, Index count);

// sorting.cpp
enum class Sorted : std::uint8_t { cells, positions };
/// The result is cut as suits the sort.
Handle sort_rows(const Handle& matrix, Sorted wanted);
Handle sort(const Handle& matrix, Axis axis, Sorted wanted);

template <class Problem>
void add_task(Step& step, ElementType type, const Problem& kind, Blocks inputs,
              const Blocks& outputs) {
  step.add_with(step.engine().kernels().call(type, kind), std::move(inputs), outputs);
}

}  // namespace spillway::runtime::array
