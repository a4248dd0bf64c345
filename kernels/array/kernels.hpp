// The array kernels that are written once for both back ends.
#pragma once

#include "kernels/array/group_extremes.hpp"
#include "kernels/array/many_groups.hpp"
#include "kernels/array/merges.hpp"
#include "kernels/array/picks.hpp"
#include "kernels/array/scans.hpp"
#include "kernels/array/searches.hpp"
#include "kernels/array/selections.hpp"
#include "kernels/array/sorts.hpp"
#include "kernels/array/top_k.hpp"
#include "kernels/machine/machine_kernel.hpp"

namespace spillway::kernels::array {

template <class Machine>
void add_kernels(Registry& registry) {
  add_kernel<Machine, FoldLines>(registry);
  add_kernel<Machine, ScanLines>(registry);
  add_kernel<Machine, SortLines>(registry);
  add_kernel<Machine, SplitLines>(registry);
  add_kernel<Machine, MergeLines>(registry);
  add_kernel<Machine, RestoreCells>(registry);
  add_kernel<Machine, CountDigits, Takes::real_cells>(registry);
  add_kernel<Machine, ChooseDigits, Takes::real_cells>(registry);
  add_kernel<Machine, KeepBest>(registry);
  add_kernel<Machine, BucketNames>(registry);
  add_kernel<Machine, PlaceLines, Takes::bits>(registry);
  add_kernel<Machine, SumManyGroups>(registry);
  add_kernel<Machine, SplitCells, Takes::bits>(registry);
  add_kernel<Machine, ListFlags>(registry);
  add_kernel<Machine, SearchCells>(registry);
  add_kernel<Machine, CountBins>(registry);
  add_kernel<Machine, FindGroupExtremes>(registry);
}

}  // namespace spillway::kernels::array
