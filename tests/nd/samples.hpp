// Arrays with known cells, and how near two are.
#pragma once

#include <cmath>
#include <spillway/array.hpp>
#include <vector>

#include "tests/support/bit_log.hpp"

namespace spillway::test {

/// Stored, standard normal `float64` cells.
inline Array normal_array(Runtime& rt, const Shape& shape, int seed) {
  return reshape(Array(rt.random_normal<double>(zeros(rt, shape).size(), 1, seed)), shape).eval();
}

inline std::vector<double> doubles_of(const Array& array) {
  std::vector<double> cells = array.cast(DType::float64).to_vector<double>();
  log_bits(std::as_bytes(std::span(cells)));
  return cells;
}

/// The largest difference of two cells. It is infinite for other shapes, or for NaN.
inline double gap_between(const Array& first, const Array& second) {
  if (first.shape() != second.shape()) return INFINITY;
  const std::vector<double> a = doubles_of(first);
  const std::vector<double> b = doubles_of(second);
  double gap = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i] - b[i])) return INFINITY;
    gap = std::max(gap, std::abs(a[i] - b[i]));
  }
  return gap;
}

}  // namespace spillway::test
