// How a factorisation finds that its matrix is singular to within rounding: it scales the matrix,
// and estimates the 1-norm of the inverse by solving for a right side that favours no direction.
#pragma once

#include <cstring>

#include "kernels/types/portable.hpp"

namespace spillway::kernels::factor {

/// Cell `i` of that right side. No whole numbers combine these to 0, so the null vector of a
/// matrix of whole numbers is not orthogonal to it.
SPILLWAY_PORTABLE double probe_cell(Int i) {
  const auto place = static_cast<double>(i + 1);
  return ::sin(place * place);
}

/// The greater of `largest` and the size of `cell`. NaN, which an overflow leaves, is infinite.
SPILLWAY_PORTABLE double larger_size(double largest, double cell) {
  return is_nan(cell) ? highest<double>() : fabs(cell) > largest ? fabs(cell) : largest;
}

/// What an estimate needs to know of some rows.
struct ConditionSums {
  double norm, largest, total, squares;

  SPILLWAY_PORTABLE void add(const ConditionSums& more) {
    norm = larger_size(norm, more.norm);
    largest = larger_size(largest, more.largest);
    total += more.total;
    squares += more.squares;
  }
};

/// A `Verdict::fault`: 0 if the reciprocal condition number reaches the tolerance, else the bits
/// of its negative as a `float`.
SPILLWAY_PORTABLE int judge_condition(double norm, double inverse_norm, double tolerance) {
  const double reciprocal = 1 / (norm * inverse_norm);
  if (reciprocal >= tolerance) return 0;
  const float negative = reciprocal > 0 ? -static_cast<float>(reciprocal) : -0.0F;
  int fault = 0;
  memcpy(&fault, &negative, sizeof(fault));
  return fault;
}

}  // namespace spillway::kernels::factor
