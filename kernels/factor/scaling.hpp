// How `solve` scales its matrix: by a power of two for each row and column, which rounds no cell.
//
// Scaling rows and then columns to a largest cell of 1 undoes any units of the rows, but where
// there are zeros, not those of the columns. So three guesses at the columns' units each go through
// those two steps. All then have cells below 2, and the one with the largest determinant is taken.
// That is the one whose exponents have the least sum.
#pragma once

#include <cstring>

#include "kernels/types/portable.hpp"

namespace spillway::kernels::factor {

constexpr int scalings = 3;
constexpr int exponent_of_zero = -(1 << 20);
constexpr int exponent_of_infinity = 1024;  ///< And of NaN.

SPILLWAY_PORTABLE int exponent_of(double cell) {
  Word bits = 0;
  memcpy(&bits, &cell, sizeof(bits));
  return cell == 0 ? exponent_of_zero : static_cast<int>(bits >> 52U & 0x7ffU) - 1023;
}

/// The exponent by which to scale a line, given its largest. A line of zeros stays as it is.
SPILLWAY_PORTABLE int unit_of(int largest) { return largest < exponent_of_zero / 2 ? 0 : largest; }

/// As `ldexp`, which is far slower.
SPILLWAY_PORTABLE double times_two_to(double cell, int exponent) {
  constexpr int widest = 2044;
  const int whole = exponent < -widest ? -widest : exponent > widest ? widest : exponent;
  const int half = whole / 2;
  return cell * from_bits<double>(static_cast<Word>(1023 + half) << 52U) *
         from_bits<double>(static_cast<Word>(1023 + whole - half) << 52U);
}

/// A column's unit: that of its largest cell, none, or as in a symmetric matrix.
SPILLWAY_PORTABLE int guess_unit(int scaling, int largest, int diagonal) {
  if (scaling == 0) return unit_of(largest);
  return scaling == 1 ? 0 : unit_of(diagonal == exponent_of_zero ? largest : diagonal) / 2;
}

SPILLWAY_PORTABLE int best_scaling(const int* sums) {
  int best = 0;
  for (int scaling = 1; scaling < scalings; ++scaling) {
    if (sums[scaling] < sums[best]) best = scaling;
  }
  return best;
}

/// The rows' units may take a right side out of range though its solution is not. This is the unit
/// that brings it back, with room to grow, given its largest exponent.
template <class T>
SPILLWAY_PORTABLE int right_side_unit(int largest) {
  constexpr int highest_safe = sizeof(T) == 4 ? 64 : 512;
  return largest > highest_safe ? largest - highest_safe : largest < 0 ? unit_of(largest) : 0;
}

}  // namespace spillway::kernels::factor
