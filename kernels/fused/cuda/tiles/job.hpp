// The parameter of a generated kernel for tiles is a table with a job for each block. A job is a
// `TileFrame`, a `TileOperand` for each input, a `TileOutput` for each output, the address of each
// packed operand, and the scalars.
#pragma once

#include "kernels/product/tiles/shape.hpp"

namespace spillway::kernels::cuda {

struct TileFrame {
  long row_origin, col_origin;
  int rows, cols, inner;
  int chunk_rows, chunk_cols, row_chunks, col_chunks;
  unsigned finished;
};

struct TileOutput {
  void* cells;
  long width;  ///< See `RegionProblem::widths`.
};

}  // namespace spillway::kernels::cuda
