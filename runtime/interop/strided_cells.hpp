#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kernels/moves/problems.hpp"
#include "runtime/graph/build.hpp"
#include "runtime/io/boxes.hpp"

namespace spillway::runtime {

/// An array in another library's memory, and the matrix that it is to become.
struct StridedCells {
  const std::byte* first;
  ElementType type;
  Folding folding;
  std::vector<Index> strides;  ///< For each axis, in cells. They may be negative, or 0.

  /// The copy of a rectangle into a block. Its input is at `base()`.
  [[nodiscard]] kernels::BoxProblem copy_of(const Rect& rect) const;
  /// An address just before `first`, aligned as kernels expect their inputs to be.
  [[nodiscard]] const std::byte* base() const;
};

/// A matrix with a copy of cells on the host.
/// @throws ArgumentError unless every rank has passed the same.
Handle upload_strided(std::string_view operation, const EnginePtr& engine,
                      const StridedCells& cells);

}  // namespace spillway::runtime
