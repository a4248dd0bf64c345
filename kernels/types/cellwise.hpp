// The values of the functions in `SPILLWAY_FUNCTIONS`, with NumPy's semantics.
#pragma once

#include "kernels/types/distributions.hpp"
#include "kernels/types/portable.hpp"
#include "kernels/types/special.hpp"

namespace spillway::kernels {

// Inline, a few of these in one kernel keep the GPU's compiler busy for many seconds.
#ifdef __CUDACC__
#define SPILLWAY_DIVISION SPILLWAY_OUT_OF_LINE
#else
#define SPILLWAY_DIVISION SPILLWAY_PORTABLE
#endif

template <class T>
SPILLWAY_DIVISION T floored_remainder(T a, T b) {
  if constexpr (is_real<T>) {
    const T rest = fmod(a, b);
    if (rest == 0) return copysign(T{0}, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
  } else if constexpr (is_type<T, Word>) {
    return b == 0 ? 0 : a % b;
  } else {
    if (b == 0 || b == -1) return 0;
    const T rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
}

template <class T>
SPILLWAY_DIVISION T floored_quotient(T a, T b) {
  if constexpr (is_real<T>) {
    if (b == 0) return a / b;
    // floor(a / b) is one too high when the division rounds up to a whole number.
    const T rest = fmod(a, b);
    T quotient = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
    if (quotient == 0) return copysign(T{0}, a / b);
    const T below = floor(quotient);
    return quotient - below > T{0.5} ? below + 1 : below;
  } else if constexpr (is_type<T, Word>) {
    return b == 0 ? 0 : a / b;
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

template <class T>
SPILLWAY_PORTABLE T magnitude(T x) {
  if constexpr (is_real<T>) {
    return fabs(x);
  } else if constexpr (is_type<T, Word>) {
    return x;
  } else {
    return x < 0 ? static_cast<T>(-wrapping(x)) : x;
  }
}

template <class T>
SPILLWAY_PORTABLE T sign_of(T x) {
  if constexpr (is_type<T, Word>) {
    return x != 0;
  } else {
    return is_nan(x) ? x : T((x > 0) - (x < 0));
  }
}

/// It wraps around. With a negative exponent it is the reciprocal's whole part.
template <class T>
SPILLWAY_DIVISION T whole_power(T base, T exponent) {
  if constexpr (is_type<T, Int>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
  }
  Word result = 1;
  Word square = base;
  for (Word left = exponent; left != 0; left >>= 1U, square *= square) {
    if ((left & 1U) != 0) result *= square;
  }
  return static_cast<T>(result);
}

template <class T>
SPILLWAY_PORTABLE T power(T base, T exponent) {
  if constexpr (is_real<T>) {
    return pow(base, exponent);
  } else {
    return whole_power(base, exponent);
  }
}

// A count that is negative, or 64 or more, shifts every bit out.
template <class T>
SPILLWAY_PORTABLE Word shifted_left(T x, T count) {
  return wrapping(count) < 64 ? wrapping(x) << wrapping(count) : 0;
}
template <class T>
SPILLWAY_PORTABLE T shifted_right(T x, T count) {
  return wrapping(count) < 64 ? x >> count : x >> 63 >> 1;
}

/// `pow(x, 0.5)`, which differs from `sqrt(x)` at -0 and at minus infinity.
template <class T>
SPILLWAY_PORTABLE T half_power(T x) {
  return sqrt(x == 0 || x == lowest<T>() ? fabs(x) : x);
}

/// `pow(x, -0.5)`.
template <class T>
SPILLWAY_PORTABLE T inverse_root(T x) {
#ifdef __CUDACC__
  const T root = rsqrt(x == 0 || x == lowest<T>() ? fabs(x) : x);
  if constexpr (sizeof(T) == 8) return root;
  // A step of Newton's method, which is NaN at 0 and at infinity.
  const T closer = fma(root / 2, fma(-x * root, root, T{1}), root);
  return is_nan(closer) ? root : closer;
#else
  return 1 / half_power(x);
#endif
}

template <class T>
SPILLWAY_PORTABLE T logistic(T x) {
  const T small = exp(-fabs(x));  // Never overflows, so the lower tail keeps its digits.
  return (x < 0 ? small : T{1}) / (1 + small);
}

SPILLWAY_PORTABLE Word high_word_of_product(Word a, Word b) {
#ifdef __CUDACC__
  return __umul64hi(a, b);
#else
  return __extension__ static_cast<Word>(static_cast<unsigned __int128>(a) * b >> 64U);
#endif
}

/// Takes `high` and `low` as the 128 bits of a fraction, and gives that part of `whole`, rounded
/// down.
SPILLWAY_PORTABLE Word part_of_whole(Word high, Word low, Word whole) {
  const Word middle = high * whole;
  const bool carries = middle + high_word_of_product(low, whole) < middle;
  return high_word_of_product(high, whole) + (carries ? 1 : 0);
}

template <Operation Op, class T>
SPILLWAY_PORTABLE T apply(T a, [[maybe_unused]] T b = 0, [[maybe_unused]] T c = 0) {
  static_assert(Op < Operation::cast, "not a row of SPILLWAY_FUNCTIONS");
  T result = 0;
#define SPILLWAY_VALUE(name, operands, cells, price, keeps_zero, value) \
  if constexpr (Op == Operation::name) result = static_cast<T>(value);
  SPILLWAY_FUNCTIONS(SPILLWAY_VALUE)
#undef SPILLWAY_VALUE
  return result;
}

/// A real becomes an integer by way of `Int`, and that wraps around into a narrower type.
template <class To, class From>
SPILLWAY_PORTABLE To convert(From x) {
  if constexpr (is_half<From>) {
    return convert<To>(static_cast<float>(x));
  } else if constexpr (is_type<To, bool>) {
    return x != 0;
  } else {
    if constexpr (is_real<From> && is_type<To, Word>) {
      if (x >= 0 && x < static_cast<From>(0x1p64)) return static_cast<Word>(x);
    }
    if constexpr (is_real<From> && !is_real<To>) {
      // C++ leaves this case undefined, and processors disagree on it.
      if (!(fabs(x) < static_cast<From>(0x1p63))) return static_cast<To>(lowest_int);
      return static_cast<To>(static_cast<Int>(x));
    } else {
      return static_cast<To>(x);
    }
  }
}

}  // namespace spillway::kernels
