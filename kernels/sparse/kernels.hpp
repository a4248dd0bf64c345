// The sparse kernels, for either back end.
#pragma once

#include "kernels/machine/machine_kernel.hpp"
#include "kernels/sparse/algorithms.hpp"
#include "kernels/sparse/folds.hpp"

namespace spillway::kernels::sparse {

template <class Machine>
void add_kernels(Registry& registry) {
  add_kernel<Machine, FindRows>(registry);
  add_kernel<Machine, ListTile>(registry);
  add_kernel<Machine, DropBoxes>(registry);
  add_kernel<Machine, ListCells>(registry);
  add_kernel<Machine, SortRun>(registry);
  add_kernel<Machine, SearchKeys>(registry);
  add_kernel<Machine, MarkStripes>(registry);
  add_kernel<Machine, CombineRun>(registry);
  add_kernel<Machine, ConvertValues>(registry);
  add_kernel<Machine, FillPattern>(registry);
  add_kernel<Machine, Scatter>(registry);
  add_kernel<Machine, PickCells>(registry);
  add_kernel<Machine, PickEntries>(registry);
  add_kernel<Machine, AddDots>(registry);
  add_kernel<Machine, FoldRows>(registry);
  add_kernel<Machine, FoldInto>(registry);
  add_kernel<Machine, CountProducts>(registry);
  add_kernel<Machine, ListProducts>(registry);
}

}  // namespace spillway::kernels::sparse
