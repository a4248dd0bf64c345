// Matrices of one shape that lie one after another, down the rows of a dense matrix.
#pragma once

#include <string_view>
#include <vector>

#include "kernels/batch/problems.hpp"
#include "runtime/graph/build.hpp"
#include "runtime/ops/array/lattice.hpp"

namespace spillway::runtime::batch {

using array::Move;

/// How each of them lies.
struct Item {
  Index rows = 1, cols = 1;
  Index pitch = 1;        ///< The rows from one to the next. With 0, one serves for all.
  Move down{}, across{};  ///< To its next row, and to its next column.

  [[nodiscard]] Index cells() const { return rows * cols; }
};

struct Batch {
  Handle matrix;
  Item item;
};

/// Whether matrices of so many cells are better taken many to a task than one by one.
[[nodiscard]] bool is_small(const Engine& engine, ElementType type, Index cells);

/// Of a routine for m x n matrices with so many right sides.
[[nodiscard]] std::vector<Item> results_of(kernels::batch::Routine routine, Index m, Index n,
                                           Index sides);

// For so many matrices that are small and have cells. A block of the result holds whole ones.

/// The operands have one type, which is the result's.
Batch multiply(Index count, Batch left, Batch right);
/// `request` has the routine, the shapes and the tolerance.
std::vector<Batch> factor(std::string_view operation, const kernels::batch::Factor& request,
                          std::vector<Batch> operands);

/// One of them, if its rows or its columns are rows of the matrix. Pending work on a stack of
/// matrices is rebuilt on that one alone, so that it fuses as it would if written for one.
[[nodiscard]] Handle matrix_at(const Batch& batch, Index place);

}  // namespace spillway::runtime::batch
