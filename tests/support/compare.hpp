#pragma once

#include <gtest/gtest.h>

#include <limits>

#include "tests/support/host_matrix.hpp"

namespace spillway::test {

/// The relative spacing of `T`; 0 for `Index`.
template <Element T>
inline constexpr Cell epsilon = std::numeric_limits<T>::epsilon();

/// A finite cell may be off by `absolute + relative * |wanted|`. NaN and infinities must match.
struct Tolerance {
  Cell relative = 0;
  Cell absolute = 0;
  bool signed_zeros = false;  ///< Whether 0 differs from -0.
};

/// What sin, exp, pow and the like may be off by, in units of `epsilon`. It covers the stated
/// errors of both CUDA's functions and the C library's.
inline constexpr Index function_ulps = 8;

/// For a result that is `roundings` roundings away from terms whose absolute values add up to at
/// most `magnitude`. A dot product takes one rounding per term, in whatever order it is summed.
template <Element T>
[[nodiscard]] Tolerance rounding_tolerance(Index roundings, Cell magnitude) {
  return {.absolute = static_cast<Cell>(roundings) * epsilon<T> * magnitude};
}

/// Whether the extents agree and every cell is within the tolerance. Describes the first few that
/// are not.
[[nodiscard]] testing::AssertionResult matches(const HostMatrix& got, const HostMatrix& wanted,
                                               Tolerance tolerance = {});

/// An exact match, down to the signs of zeros. Only the payloads of NaNs may differ.
[[nodiscard]] testing::AssertionResult identical(const HostMatrix& got, const HostMatrix& wanted);

template <Element T>
[[nodiscard]] testing::AssertionResult matches(const Matrix<T>& got, const HostMatrix& wanted,
                                               Tolerance tolerance = {}) {
  return matches(download(got), wanted, tolerance);
}

template <Element T>
[[nodiscard]] testing::AssertionResult identical(const Matrix<T>& got, const HostMatrix& wanted) {
  return identical(download(got), wanted);
}

}  // namespace spillway::test
