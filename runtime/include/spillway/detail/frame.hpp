// An array as a shape over a matrix. Not for use by programs.
#pragma once

#include <array>
#include <spillway/types.hpp>

namespace spillway::detail {

/// A step along an axis moves so many rows or so many columns in the matrix. It moves neither if
/// the axis is broadcast, or has under two cells.
struct Dimension {
  Index extent = 1;
  Index rows = 0, cols = 0;

  bool operator==(const Dimension&) const = default;
};

/// Plain bytes, so that it can go to other ranks.
struct Frame {
  std::array<Dimension, 8> axes{};
  Index count = 0;
};

struct ArrayAccess;

}  // namespace spillway::detail
