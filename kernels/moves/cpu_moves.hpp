// Copies and merges on the CPU, for the kernels of those names and as parts of others.
#pragma once

#include <cstddef>
#include <span>

#include "kernels/moves/problems.hpp"

namespace spillway::kernels::cpu {

/// Copies rows x cols cells of the block `from` to rows that lie `to_stride` cells apart.
void copy_cells(ElementType type, std::byte* to, Index to_stride, const std::byte* from,
                Strides strides, Index rows, Index cols);

/// One after the other, whatever the problem's slots.
void merge_in_turn(const MergeProblem& problem, std::span<const std::byte* const> parts,
                   std::byte* to);
void merge_in_pairs(const MergeProblem& problem, std::span<const std::byte* const> parts,
                    std::byte* to);

}  // namespace spillway::kernels::cpu
