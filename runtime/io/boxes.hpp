// An array as a matrix that has its cells in row-major order.
#pragma once

#include <spillway/array/box.hpp>
#include <vector>

#include "runtime/graph/layout.hpp"

namespace spillway::runtime {

/// The matrix is a column, or its rows run along the array's last axis of several cells.
struct Folding {
  std::vector<Index> shape;
  Index rows = 0, cols = 0;

  /// That axis, or -1 if there is none.
  [[nodiscard]] int inner_axis() const;
  /// The cells of a rectangle, in its row-major order: at most two boxes for each axis.
  [[nodiscard]] std::vector<ArrayBox> boxes_of(const Rect& rect) const;
};

}  // namespace spillway::runtime
