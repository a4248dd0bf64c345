// Cell by cell, with NumPy's broadcasting and promotion. Each result is rounded to its type, and
// integers wrap around. A whole number that the operands' type cannot hold is an `ArgumentError`.
#pragma once

#include <optional>
#include <spillway/array/array.hpp>

namespace spillway {

// Of two masks, a sum is "or", a product "and", and a difference an error.
[[nodiscard]] SPILLWAY_API Array operator+(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator-(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator*(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator/(ArrayOrScalar a,
                                           ArrayOrScalar b);  // of integers, in `float64`
[[nodiscard]] SPILLWAY_API Array floor_div(ArrayOrScalar a,
                                           ArrayOrScalar b);  // 0 for an integer divisor of 0
[[nodiscard]] SPILLWAY_API Array mod(ArrayOrScalar a, ArrayOrScalar b);  // takes the divisor's sign
[[nodiscard]] SPILLWAY_API Array pow(ArrayOrScalar a,
                                     ArrayOrScalar b);  // of integers, its whole part
[[nodiscard]] SPILLWAY_API Array minimum(ArrayOrScalar a,
                                         ArrayOrScalar b);  // NaN if either side is
[[nodiscard]] SPILLWAY_API Array maximum(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator+(Array x);
[[nodiscard]] SPILLWAY_API Array operator-(Array x);
[[nodiscard]] SPILLWAY_API Array abs(Array x);
[[nodiscard]] SPILLWAY_API Array sign(Array x);
[[nodiscard]] SPILLWAY_API Array square(Array x);

// These give `bool`. Integers are compared exactly, whatever their types.
[[nodiscard]] SPILLWAY_API Array operator==(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator!=(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator<(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator<=(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator>(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator>=(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array logical_and(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array logical_or(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array logical_xor(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array logical_not(Array x);
[[nodiscard]] SPILLWAY_API Array is_nan(Array x);
[[nodiscard]] SPILLWAY_API Array is_inf(Array x);
[[nodiscard]] SPILLWAY_API Array is_finite(Array x);
[[nodiscard]] SPILLWAY_API Array signbit(Array x);

// For integers and masks. A count that is negative, or at least the width, shifts every bit out.
[[nodiscard]] SPILLWAY_API Array operator&(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator|(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator^(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator<<(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator>>(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array operator~(Array x);

// These leave integers as they are.
[[nodiscard]] SPILLWAY_API Array round(Array x);  // halves go to the even neighbour
[[nodiscard]] SPILLWAY_API Array floor(Array x);
[[nodiscard]] SPILLWAY_API Array ceil(Array x);
[[nodiscard]] SPILLWAY_API Array trunc(Array x);

// These take integers as the narrowest real type that holds them, from `float16` up.
[[nodiscard]] SPILLWAY_API Array sqrt(Array x);
[[nodiscard]] SPILLWAY_API Array reciprocal(Array x);
[[nodiscard]] SPILLWAY_API Array exp(Array x);
[[nodiscard]] SPILLWAY_API Array expm1(Array x);
[[nodiscard]] SPILLWAY_API Array log(Array x);
[[nodiscard]] SPILLWAY_API Array log1p(Array x);
[[nodiscard]] SPILLWAY_API Array log2(Array x);
[[nodiscard]] SPILLWAY_API Array log10(Array x);
[[nodiscard]] SPILLWAY_API Array sin(Array x);
[[nodiscard]] SPILLWAY_API Array cos(Array x);
[[nodiscard]] SPILLWAY_API Array tan(Array x);
[[nodiscard]] SPILLWAY_API Array asin(Array x);
[[nodiscard]] SPILLWAY_API Array acos(Array x);
[[nodiscard]] SPILLWAY_API Array atan(Array x);
[[nodiscard]] SPILLWAY_API Array sinh(Array x);
[[nodiscard]] SPILLWAY_API Array cosh(Array x);
[[nodiscard]] SPILLWAY_API Array tanh(Array x);
[[nodiscard]] SPILLWAY_API Array asinh(Array x);
[[nodiscard]] SPILLWAY_API Array acosh(Array x);
[[nodiscard]] SPILLWAY_API Array atanh(Array x);
[[nodiscard]] SPILLWAY_API Array erf(Array x);
[[nodiscard]] SPILLWAY_API Array erfc(Array x);
[[nodiscard]] SPILLWAY_API Array lgamma(Array x);
[[nodiscard]] SPILLWAY_API Array sigmoid(Array x);
[[nodiscard]] SPILLWAY_API Array atan2(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array hypot(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array copysign(ArrayOrScalar a, ArrayOrScalar b);
[[nodiscard]] SPILLWAY_API Array nextafter(ArrayOrScalar a,
                                           ArrayOrScalar b);  // a's neighbour on the side of b
[[nodiscard]] SPILLWAY_API Array logaddexp(ArrayOrScalar a,
                                           ArrayOrScalar b);  // log(exp(a) + exp(b))

/// `if_true` where `condition` is not zero. Two numbers give `bool`, `int64` or `float64`.
[[nodiscard]] SPILLWAY_API Array where(Array condition, ArrayOrScalar if_true,
                                       ArrayOrScalar if_false);

/// `minimum(maximum(x, low), high)`, in the type of `x` unless that is whole and a bound real.
[[nodiscard]] SPILLWAY_API Array clip(Array x, std::optional<ArrayOrScalar> low,
                                      std::optional<ArrayOrScalar> high);

}  // namespace spillway
