// A fused program with the CPU's loops looked up.
#pragma once

#include <optional>
#include <vector>

#include "kernels/fused/cpu/strip_loops.hpp"
#include "kernels/fused/program.hpp"

namespace spillway::kernels::cpu {

/// A sum takes the operands of a product, as in one of a matrix with a vector, and multiplies them
/// as it goes.
struct LinkedReduction {
  ReduceLoops loops{};
  ValueId cells = 0;
  std::optional<ValueId> factors{};
};

struct LinkedStep {
  MapLoop map = nullptr;
  /// In place of `map`, where an operand is a spread. It takes the values `wide` and `narrow`.
  RowMapLoop row_map = nullptr;
  ValueId wide = 0, narrow = 0;
  LinkedReduction row_reduction{};
};

struct LinkedProgram {
  explicit LinkedProgram(Program source);

  Program program;
  std::vector<LinkedStep> steps;
  std::vector<LinkedReduction> closings;
  /// The instructions to run once for a chunk, and those for each strip. Those that no loop
  /// reads are in neither.
  std::vector<ValueId> once, for_each_strip;
};

}  // namespace spillway::kernels::cpu
