// Every cell-wise operation, with NumPy's semantics.
#pragma once

#include "kernels/arithmetic/portable.hpp"

namespace spillway::kernels {

template <class T>
SPILLWAY_PORTABLE T floored_remainder(T a, T b) {
  if constexpr (is_real<T>) {
    const T rest = fmod(a, b);
    if (rest == 0) return copysign(T{0}, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
  } else {
    if (b == 0 || b == -1) return 0;
    const T rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
}

template <class T>
SPILLWAY_PORTABLE T floored_quotient(T a, T b) {
  if constexpr (is_real<T>) {
    if (b == 0) return a / b;
    // floor(a / b) is one too high when the division rounds up to a whole number.
    const T rest = fmod(a, b);
    T quotient = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
    if (quotient == 0) return copysign(T{0}, a / b);
    const T below = floor(quotient);
    return quotient - below > T{0.5} ? below + 1 : below;
  } else {
    if (b == 0) return 0;
    if (b == -1) return static_cast<T>(0 - static_cast<Word>(a));
    return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  }
}

/// The type in which overflow is defined.
template <class T>
SPILLWAY_PORTABLE auto wrapping(T x) {
  if constexpr (is_real<T>) {
    return x;
  } else {
    return static_cast<Word>(x);
  }
}

template <Operation Op, class T>
SPILLWAY_PORTABLE T apply(T x) {
  // clang-format off
  if constexpr (Op == Operation::negate) return static_cast<T>(-wrapping(x));
  else if constexpr (Op == Operation::abs && is_real<T>) return fabs(x);
  else if constexpr (Op == Operation::abs) return x < 0 ? static_cast<T>(-wrapping(x)) : x;
  else if constexpr (Op == Operation::sign) return is_nan(x) ? x : static_cast<T>((x > 0) - (x < 0));
  else if constexpr (Op == Operation::round) return rint(x);
  else if constexpr (Op == Operation::floor) return floor(x);
  else if constexpr (Op == Operation::ceil) return ceil(x);
  else if constexpr (Op == Operation::sqrt) return sqrt(x);
  else if constexpr (Op == Operation::exp) return exp(x);
  else if constexpr (Op == Operation::expm1) return expm1(x);
  else if constexpr (Op == Operation::log) return log(x);
  else if constexpr (Op == Operation::log1p) return log1p(x);
  else if constexpr (Op == Operation::sin) return sin(x);
  else if constexpr (Op == Operation::cos) return cos(x);
  else if constexpr (Op == Operation::tan) return tan(x);
  else if constexpr (Op == Operation::asin) return asin(x);
  else if constexpr (Op == Operation::acos) return acos(x);
  else if constexpr (Op == Operation::atan) return atan(x);
  else if constexpr (Op == Operation::sinh) return sinh(x);
  else if constexpr (Op == Operation::cosh) return cosh(x);
  else if constexpr (Op == Operation::tanh) return tanh(x);
  else if constexpr (Op == Operation::is_nan) return static_cast<T>(is_nan(x));
  // clang-format on
  else {
    static_assert(Op == Operation::sigmoid);
    const T small = exp(-fabs(x));  // Never overflows, so the lower tail keeps its digits.
    return (x < 0 ? small : T{1}) / (1 + small);
  }
}

template <Operation Op, class T>
SPILLWAY_PORTABLE T apply(T a, T b) {
  // clang-format off
  if constexpr (Op == Operation::add) return static_cast<T>(wrapping(a) + wrapping(b));
  else if constexpr (Op == Operation::subtract) return static_cast<T>(wrapping(a) - wrapping(b));
  else if constexpr (Op == Operation::multiply) return static_cast<T>(wrapping(a) * wrapping(b));
  else if constexpr (Op == Operation::divide) return a / b;
  else if constexpr (Op == Operation::pow) return pow(a, b);
  else if constexpr (Op == Operation::mod) return floored_remainder(a, b);
  else if constexpr (Op == Operation::floor_div) return floored_quotient(a, b);
  else if constexpr (Op == Operation::minimum) return a < b || is_nan(a) ? a : b;
  else if constexpr (Op == Operation::maximum) return a > b || is_nan(a) ? a : b;
  else if constexpr (Op == Operation::less) return static_cast<T>(a < b);
  else if constexpr (Op == Operation::less_equal) return static_cast<T>(a <= b);
  else if constexpr (Op == Operation::greater) return static_cast<T>(a > b);
  else if constexpr (Op == Operation::greater_equal) return static_cast<T>(a >= b);
  else if constexpr (Op == Operation::equal) return static_cast<T>(a == b);
  // clang-format on
  else {
    static_assert(Op == Operation::not_equal);
    return static_cast<T>(a != b);
  }
}

SPILLWAY_PORTABLE Word high_word_of_product(Word a, Word b) {
#ifdef __CUDACC__
  return __umul64hi(a, b);
#else
  return __extension__ static_cast<Word>(static_cast<unsigned __int128>(a) * b >> 64U);
#endif
}

/// `below` takes a and b as the 128 bits of a fraction, and gives that part of c, rounded down.
template <Operation Op, class T>
SPILLWAY_PORTABLE T apply(T a, T b, T c) {
  if constexpr (Op == Operation::where) {
    return a != 0 ? b : c;
  } else {
    static_assert(Op == Operation::below && !is_real<T>);
    const Word middle = wrapping(a) * wrapping(c);
    const bool carries = middle + high_word_of_product(b, c) < middle;
    return static_cast<T>(high_word_of_product(a, c) + (carries ? 1 : 0));
  }
}

template <class To, class From>
SPILLWAY_PORTABLE To convert(From x) {
  if constexpr (is_real<From> && !is_real<To>) {
    // C++ leaves this case undefined, and processors disagree on it.
    if (!(fabs(x) < static_cast<From>(0x1p63))) return lowest_int;
  }
  return static_cast<To>(x);
}

}  // namespace spillway::kernels
