// A fused program with the CPU's loops looked up.
#pragma once

#include <vector>

#include "kernels/cpu/strip_loops.hpp"
#include "kernels/program.hpp"

namespace spillway::kernels::cpu {

struct LinkedStep {
  MapLoop map = nullptr;
  /// In place of `map`, where an operand is a spread. It takes the values `wide` and `narrow`.
  RowMapLoop row_map = nullptr;
  ValueId wide = 0, narrow = 0;
  ReduceLoops row_reduction{};
};

struct LinkedProgram {
  explicit LinkedProgram(Program source);

  Program program;
  std::vector<LinkedStep> steps;
  std::vector<ReduceLoops> closings;
  /// The instructions to run once for a chunk, and those for each strip. A spread that only row
  /// maps read is in neither.
  std::vector<ValueId> once, for_each_strip;
};

}  // namespace spillway::kernels::cpu
