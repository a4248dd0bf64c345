// The arguments of a fused kernel, less the addresses. Outputs are row-major.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "kernels/strides.hpp"

namespace spillway::kernels {

/// An input that lies in up to four blocks, which meet at a row and a column of the problem.
struct Quarters {
  struct Part {
    std::size_t input;  ///< Among the launch's.
    Strides strides;    ///< From the problem's first cell, so the offset may be negative.
  };

  /// Where the lower and the right parts begin: at the problem's end if there are none.
  int row, col;
  std::array<Part, 4> parts;

  [[nodiscard]] std::size_t index_at(Index its_row, Index its_col) const {
    return (its_row >= row ? 2 : 0) + (its_col >= col ? 1 : 0);
  }
};

/// One block of a fused program's domain. Inputs and outputs are the program's, in its order.
/// The program's scalars are the launch's `parameters`.
struct RegionProblem {
  int rows = 0;
  int cols = 0;
  Index row_origin = 0;  ///< The block's place in the whole domain.
  Index col_origin = 0;
  std::vector<Strides> inputs;
  /// Bit i: reduction output i has all its cells in this block, so it is written as a result and
  /// not as a partial one.
  unsigned finished = 0;
  int inner = 0;       ///< Of the program's products, if it has any.
  bool alone = false;  ///< It is the whole domain, so no other block helps it to fill a device.
  unsigned transposed = 0;  ///< Bit i: input i runs down the columns.
  unsigned nearby = 0;      ///< Bit i: input i is an earlier one shifted by a few cells.

  /// For each output: the columns of its factor, or how many best cells it keeps. Empty if none has
  /// either.
  std::vector<int> widths{};
  int stretch = 0;  ///< `Stretches::length`, for outputs that have them.

  // A program with tiles or a product has neither of these.

  /// One for each input, or none. The launch has the first part of each input, and then the others.
  /// Only a load that varies can have several.
  std::vector<Quarters> quarters{};
  /// Where the only output lies in a larger block, if it does. It must be stored cells.
  std::optional<Strides> target{};
};

/// The stretches of a block's rows that are taken apart by `Sink::best` and by a factor along them.
/// Each is a multiple of 128 cells but the last, and none is under `most_kept` unless the row is.
struct Stretches {
  static constexpr int most_kept = 32;

  /// The block should fill one in `share` of a large GPU's processors.
  Stretches(Index rows, Index cols, Index share);

  int length, count;
};

}  // namespace spillway::kernels
