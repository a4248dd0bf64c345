#pragma once

#include <spillway/types.hpp>
#include <vector>

namespace spillway {

/// Some cells of an array: along each axis, `extent` positions from `start` on. It is never empty,
/// and that of an array with no axes has none either.
struct ArrayBox {
  std::vector<Index> start, extent;

  [[nodiscard]] Index size() const {
    Index cells = 1;
    for (const Index length : extent) cells *= length;
    return cells;
  }
};

}  // namespace spillway
