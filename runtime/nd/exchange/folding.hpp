#pragma once

#include "runtime/io/boxes.hpp"
#include "runtime/nd/frames.hpp"

namespace spillway::runtime::nd {

/// That of the usual frame. The extents have been checked.
[[nodiscard]] inline Folding usual_folding(const Shape& shape) {
  const array::Move sides = sides_of(usual_frame(shape));
  return {shape, sides.rows, sides.cols};
}

}  // namespace spillway::runtime::nd
