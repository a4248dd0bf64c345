// The extents that the tests of sparse matrices share.
#pragma once

#include <array>
#include <string>

#include "tests/support/host_matrix.hpp"

namespace spillway::test::sparse_shapes {

/// With tiny blocks these have narrow panels, wide panels, and tiles of the greatest height.
inline constexpr std::array shapes{Extents{75, 109}, Extents{9, 1100}, Extents{1100, 9}};

[[nodiscard]] inline std::string name_of(Extents extents) {
  return std::to_string(extents.rows) + " x " + std::to_string(extents.cols);
}

}  // namespace spillway::test::sparse_shapes
