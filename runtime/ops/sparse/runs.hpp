// Every new pattern is made one way: its entries are listed, in any order, then sorted and cut.
#pragma once

#include <vector>

#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::runtime::sparse {

/// Entries on a device. A key is row * cols + col, or negative for an entry to leave out.
struct Run {
  BlockPtr keys, values;
  Index count = 0;
};

/// The entries of a matrix to be. Duplicates add up in their order here, however it is cut into
/// runs.
struct Runs {
  /// The most entries that a run should have.
  [[nodiscard]] Index capacity() const { return longest_side(*engine) / 4 * 3; }

  /// Where the entries of another matrix go.
  struct Move {
    Rect rect;           ///< Of that matrix, as it is stored.
    bool inside = true;  ///< Takes those inside `rect`, else those outside.
    bool transposed = false;
    Index row = 0, col = 0;  ///< Added after the transpose.
    bool drops_zeros = false;
  };
  void add(const Tiles& tiles, const Move& move);

  /// Adds what is left of some runs once each has had its duplicates added up. Their equal keys
  /// must be neighbours. It waits for the counts.
  void add_combined(std::vector<Run> fresh);

  /// Empties it, and waits for the counts.
  [[nodiscard]] Handle assemble();

  EnginePtr engine;
  ElementType type;
  Index rows, cols;
  Index side = 0;  ///< If set, a power of two that bounds a tile's rows and columns further.
  std::vector<Run> runs{};
};

Run new_run(Step& step, ElementType type, Index count);
Run sorted(Step& step, ElementType type, Run run, const problems::SortRun& order);

/// A run with room for every entry, and a block that will say how many it has.
std::pair<Run, BlockPtr> combined(Step& step, ElementType type, Run run, Index limit);

/// Some cells of a column.
Piece piece_of(BlockPtr column, Span from, Index to = 0);
BlockPtr part_of(Step& step, ElementType type, BlockPtr column, Span span);

}  // namespace spillway::runtime::sparse
