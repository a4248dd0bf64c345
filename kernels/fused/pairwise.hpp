// A program whose cells all follow from a few columns and a few rows, such as the forces between
// points. It can be turned round at no cost, and sums down columns need no exchange between
// threads.
#pragma once

#include <optional>

#include "kernels/fused/problems.hpp"
#include "kernels/fused/program.hpp"

namespace spillway::kernels {

/// The program with rows and columns exchanged, if it is of that kind and only reduces its rows.
[[nodiscard]] std::optional<Program> turned(const Program& program);
/// It must have no `quarters`.
[[nodiscard]] RegionProblem turned(RegionProblem problem);

}  // namespace spillway::kernels
