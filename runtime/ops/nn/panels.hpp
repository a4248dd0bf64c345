// Layers whose kernels take whole examples: a task for each panel of full-width rows of a batch.
#pragma once

#include <variant>
#include <vector>

#include "kernels/nn/problems.hpp"
#include "runtime/graph/build.hpp"

namespace spillway::runtime::layers {

/// Its number of examples is set for each panel.
using LayerProblem =
    std::variant<kernels::nn::Convolution, kernels::nn::Pooling, kernels::nn::Lstm>;

/// Each task gets its own rows of an operand that is `batched`, and the others whole.
struct LayerOperand {
  Handle matrix;
  bool batched = true;
};

struct LayerShape {
  Index widest = 0;           ///< The most cells that an example has in any operand or result.
  std::vector<Index> widths;  ///< Of the results that have a row for each example.
  Index summed_cells = 0;     ///< Of one more, to which each panel adds a term; 0 if there is none.
};

/// The operands are dense, and are the kernel's inputs in that order. The first is batched, and has
/// rows. A sum comes last among the results, as a row in one block.
std::vector<Handle> run_layer(const LayerProblem& problem, std::vector<LayerOperand> operands,
                              const LayerShape& shape);

/// The matrix whose row-major cells lie in such a row from `offset` on.
Handle unpack(const Handle& sum, Index offset, Index row_count, Index col_count);

/// A matrix that has cells, as one row-major block.
Handle in_one_block(Handle matrix);

}  // namespace spillway::runtime::layers
