// The names by which the inline API tells the library what to compute. Not for use by programs.
#pragma once

namespace spillway::detail {

enum class ElementType : unsigned char { float32, float64, int64 };

// clang-format off
enum class Operation : unsigned char {
  negate, abs, sign, round, floor, ceil, sqrt, exp, expm1, log, log1p,
  sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, sigmoid, is_nan,
  add, subtract, multiply, divide, pow, mod, floor_div, minimum, maximum,
  less, less_equal, greater, greater_equal, equal, not_equal,
  where, below, cast, uniform, normal
};
// clang-format on

enum class Reduction : unsigned char { sum, prod, mean, var, min, max, argmin, argmax };

}  // namespace spillway::detail
