#pragma once

#include <algorithm>

#include "kernels/strides.hpp"

namespace spillway::kernels {

/// An operand as BLAS describes a row-major one.
struct BlasOperand {
  BlasOperand(Strides strides, Index rows, Index cols)
      // Both strides are 1 in a vector and in its transpose.
      : transposed(strides.col != 1 || (rows > 1 && strides.row < cols)),
        leading(transposed ? std::max(strides.col, rows) : std::max(strides.row, cols)) {}

  bool transposed;
  Index leading;
};

}  // namespace spillway::kernels
