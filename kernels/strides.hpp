#pragma once

#include <cstdint>

namespace spillway::kernels {

using Index = std::int64_t;  // As in the public header, which needs a newer C++ than nvcc is given.

/// Where an operand's cells lie in its block, counted in elements. A stride of 0 broadcasts.
struct Strides {
  Index offset = 0;
  Index row = 0;
  Index col = 0;

  [[nodiscard]] Strides transposed() const { return {offset, col, row}; }
};

}  // namespace spillway::kernels
