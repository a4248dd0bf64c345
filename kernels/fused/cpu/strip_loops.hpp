// The typed inner loops of the strip interpreter. A strip's values are dense and row-major.
#pragma once

#include <cstddef>
#include <spillway/types.hpp>

#include "kernels/types/elements.hpp"

namespace spillway::kernels::cpu {

using MapLoop = void (*)(void* to, const void* a, const void* b, const void* c, std::size_t count);

/// `from` is the operands' type, and `to` the result's.
MapLoop find_map_loop(Operation operation, ElementType from, ElementType to);

/// Combines each row of `wide` with that row's cell of `narrow`, which need not be spread first.
using RowMapLoop = void (*)(void* to, const void* wide, const void* narrow, Index rows, Index cols);

/// Null for all but the cheap binary operations, beside which spreading would cost much.
RowMapLoop find_row_map_loop(Operation operation, ElementType type, bool narrow_first);

/// A strip to reduce. Cell (i, j) has the position `first + i * row_step + j * col_step`.
struct StripCells {
  const void* cells;
  Index rows, cols;
  Index first, row_step, col_step;
  const void* factors = nullptr;  ///< See `find_product_sum_loops`.
};

struct ReduceLoops {
  std::size_t state_bytes;
  void (*start)(void* states, Index count);
  /// These three add a strip to one state, to a state per row, and to a state per column.
  void (*add_whole)(void* state, const StripCells& strip);
  void (*add_per_row)(void* states, const StripCells& strip);
  void (*add_per_col)(void* states, const StripCells& strip);
  void (*merge)(void* states, const void* others, Index count);
  /// Writes states, or their results, to the cells from `first` on.
  void (*deliver)(void* to, Index first, const void* states, Index count, bool finish,
                  double divisor);
};

ReduceLoops find_reduce_loops(PartKind kind);

/// A sum's loops, with its bits, for cells that are still to be multiplied by the strip's factors:
/// one for each cell in `add_per_row`, and one for each row in `add_per_col`. There is no
/// `add_whole`.
ReduceLoops find_product_sum_loops(ElementType type);

}  // namespace spillway::kernels::cpu
