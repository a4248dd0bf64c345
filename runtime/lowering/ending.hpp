// An operation can take the cells of an input within the kernel that computes them, by giving that
// kernel another end than a store. Only tiled programs have such ends.
#pragma once

#include <optional>
#include <vector>

#include "runtime/lowering/binding.hpp"

namespace spillway::runtime {

struct Ending {
  /// Their values and factors are filled in.
  std::vector<kernels::Output> outputs;
  Blocks results;
  int width = 0;  ///< As in `RegionProblem::widths`.
  kernels::Stretches stretches;
  std::optional<Tile> factor{};
  bool is_finished = true;  ///< As in `RegionProblem::finished`.
};

/// The kernel that would compute an input, if it is not stored and that can go by tiles.
[[nodiscard]] const BoundKernel* kernel_to_end(const Binding& binding, Edge input);

/// Adds the task for a rectangle within one block of an input. Without such a kernel, it pulls the
/// cells and loads them, which gives the same bits.
void add_ending(const Binding& binding, Edge input, const Rect& rect, Ending ending, Step& step);

}  // namespace spillway::runtime
