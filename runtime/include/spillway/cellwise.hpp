// Cell by cell, with NumPy's broadcasting and its rules for NaN, rounding and signs. Either side
// may be a number. Comparisons give 0 or 1. Integers wrap around, and `mod` and
// `floor_div` by an integer zero give 0. Extents that do not broadcast are a `ShapeError`.
#pragma once

#include <spillway/detail/parameters.hpp>
#include <spillway/matrix.hpp>

namespace spillway {

#define SPILLWAY_BINARY(result, name, operation)                \
  template <class A, class B>                                   \
  [[nodiscard]] detail::result<A, B> name(A a, B b) {           \
    return detail::combine(detail::Operation::operation, a, b); \
  }                                                             \
  template <class CastThis, class OrThis>                       \
    requires detail::MixedOperands<CastThis, OrThis>            \
  detail::MustCast name(CastThis, OrThis) = delete; /* use cast<T>() */

SPILLWAY_BINARY(Result, operator+, add)
SPILLWAY_BINARY(Result, operator-, subtract)
SPILLWAY_BINARY(Result, operator*, multiply)
SPILLWAY_BINARY(RealResult, operator/, divide)
SPILLWAY_BINARY(Result, operator<, less)
SPILLWAY_BINARY(Result, operator<=, less_equal)
SPILLWAY_BINARY(Result, operator>, greater)
SPILLWAY_BINARY(Result, operator>=, greater_equal)
SPILLWAY_BINARY(Result, operator==, equal)
SPILLWAY_BINARY(Result, operator!=, not_equal)
SPILLWAY_BINARY(RealResult, pow, pow)
SPILLWAY_BINARY(Result, mod, mod)  // takes the divisor's sign
SPILLWAY_BINARY(Result, floor_div, floor_div)
SPILLWAY_BINARY(Result, minimum, minimum)  // NaN if either side is
SPILLWAY_BINARY(Result, maximum, maximum)
SPILLWAY_BINARY(RealResult, atan2, atan2)  // the angle of the point (b, a), from -pi to pi
SPILLWAY_BINARY(RealResult, hypot, hypot)  // overflows or underflows only if the result does
#undef SPILLWAY_BINARY

/// `if_true` where `condition` is not zero (NaN is not), else `if_false`.
template <class C, class A, class B>
[[nodiscard]] detail::Result<A, B> where(Matrix<C> condition, A if_true, B if_false) {
  using T = typename detail::Result<A, B>::value_type;
  return detail::Access::wrap<T>(
      detail::where(detail::Access::take(condition), detail::element_type<T>,
                    detail::to_operand<T>(if_true), detail::to_operand<T>(if_false)));
}

/// Two numbers give cells of their common type, if a matrix can have that. Otherwise, as for
/// `where(X > 0, 1, 0)`, the cells have the type of the condition.
template <class C, class A, class B>
[[nodiscard]] Matrix<detail::CellsFor<A, B, C>> where(Matrix<C> condition, A if_true, B if_false) {
  using T = detail::CellsFor<A, B, C>;
  return detail::Access::wrap<T>(
      detail::where(detail::Access::take(condition), detail::element_type<T>,
                    detail::to_operand<T>(if_true), detail::to_operand<T>(if_false)));
}

template <class C, class A, class B>
  requires detail::MixedOperands<A, B>
detail::MustCast where(Matrix<C>, A, B) = delete;  // use cast<T>()

// NOLINTBEGIN(bugprone-macro-parentheses): `kind` is a concept's name
#define SPILLWAY_UNARY(kind, name, operation)                                       \
  template <kind T>                                                                 \
  [[nodiscard]] Matrix<T> name(Matrix<T> matrix) {                                  \
    return detail::Access::wrap<T>(                                                 \
        detail::unary(detail::Operation::operation, detail::Access::take(matrix))); \
  }
// NOLINTEND(bugprone-macro-parentheses)

SPILLWAY_UNARY(Element, operator-, negate)
SPILLWAY_UNARY(Element, abs, abs)
SPILLWAY_UNARY(Element, sign, sign)
SPILLWAY_UNARY(Floating, round, round)  // halves go to the even neighbour
SPILLWAY_UNARY(Floating, floor, floor)
SPILLWAY_UNARY(Floating, ceil, ceil)
SPILLWAY_UNARY(Floating, sqrt, sqrt)
SPILLWAY_UNARY(Floating, exp, exp)
SPILLWAY_UNARY(Floating, expm1, expm1)
SPILLWAY_UNARY(Floating, log, log)
SPILLWAY_UNARY(Floating, log1p, log1p)
SPILLWAY_UNARY(Floating, sin, sin)
SPILLWAY_UNARY(Floating, cos, cos)
SPILLWAY_UNARY(Floating, tan, tan)
SPILLWAY_UNARY(Floating, asin, asin)
SPILLWAY_UNARY(Floating, acos, acos)
SPILLWAY_UNARY(Floating, atan, atan)
SPILLWAY_UNARY(Floating, sinh, sinh)
SPILLWAY_UNARY(Floating, cosh, cosh)
SPILLWAY_UNARY(Floating, tanh, tanh)
SPILLWAY_UNARY(Floating, erf, erf)
SPILLWAY_UNARY(Floating, erfc, erfc)  // 1 - erf, with all its digits in the upper tail
SPILLWAY_UNARY(Floating, sigmoid, sigmoid)
SPILLWAY_UNARY(Floating, is_nan, is_nan)
#undef SPILLWAY_UNARY

#define SPILLWAY_UNARY(name)                                                   \
  template <detail::FloatingMatrix M, detail::Nothing... None>                 \
  [[nodiscard]] M name(M matrix, None...) {                                    \
    return detail::wrap_as<M>(                                                 \
        detail::unary(detail::Operation::name, detail::Access::take(matrix))); \
  }

SPILLWAY_UNARY(log2)
SPILLWAY_UNARY(log10)
SPILLWAY_UNARY(lgamma)  // the logarithm of the gamma function's magnitude
SPILLWAY_UNARY(is_finite)
SPILLWAY_UNARY(normal_cdf)       // of the standard normal, with all its digits in the lower tail
SPILLWAY_UNARY(normal_quantile)  // its inverse: infinite at 0 and 1, and NaN beyond them
#undef SPILLWAY_UNARY

/// `minimum(maximum(matrix, low), high)`, so NaN stays, and `high` wins if it is the lower.
template <detail::AnyMatrix M>
[[nodiscard]] M clip(M matrix, detail::NumberOr<M> low, detail::NumberOr<M> high) {
  return detail::wrap_as<M>(
      detail::clip(detail::Access::take(matrix), std::move(low.operand), std::move(high.operand)));
}

// These give 0 or 1. A cell is true if it is not zero, as NaN is not.
template <class T>
[[nodiscard]] Matrix<T> logical_and(Matrix<T> a, Matrix<T> b) {
  return (std::move(a) != 0) * (std::move(b) != 0);
}
template <class T>
[[nodiscard]] Matrix<T> logical_or(Matrix<T> a, Matrix<T> b) {
  return maximum(std::move(a) != 0, std::move(b) != 0);
}
template <class A, class B>
  requires detail::MixedMatrices<A, B>
detail::MustCast logical_and(A, B) = delete;  // use cast<T>()
template <class A, class B>
  requires detail::MixedMatrices<A, B>
detail::MustCast logical_or(A, B) = delete;  // use cast<T>()
template <class T>
[[nodiscard]] Matrix<T> logical_not(Matrix<T> matrix) {
  return std::move(matrix) == 0;
}

}  // namespace spillway
