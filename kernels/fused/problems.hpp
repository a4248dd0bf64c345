// The arguments of a fused kernel, less the addresses. Outputs are dense and row-major.
#pragma once

#include <vector>

#include "kernels/strides.hpp"

namespace spillway::kernels {

/// One block of a fused program's domain. Inputs and outputs are the program's, in its order.
/// The program's scalars are the launch's `parameters`.
struct RegionProblem {
  int rows = 0;
  int cols = 0;
  Index row_origin = 0;  ///< The block's place in the whole domain.
  Index col_origin = 0;
  std::vector<Strides> inputs;
  /// Bit i: reduction output i has all its cells in this block, so it is written as a result and
  /// not as a partial one.
  unsigned finished = 0;
  int inner = 0;       ///< Of the program's product, if it has one.
  bool alone = false;  ///< It is the whole domain, so no other block helps it to fill a device.
};

}  // namespace spillway::kernels
