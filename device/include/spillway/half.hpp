// Reals of 16 bits, as they lie in memory. They convert to and from `float`, in which their
// arithmetic is done. Generated kernels include this file, so it needs no other.
#pragma once

#ifdef __CUDACC__
#define SPILLWAY_ANYWHERE __host__ __device__ __forceinline__
#else
#define SPILLWAY_ANYWHERE inline
#endif

namespace spillway {
namespace detail {

SPILLWAY_ANYWHERE unsigned bits_of_float(float x) {
#ifdef __CUDA_ARCH__
  return __float_as_uint(x);
#else
  unsigned bits = 0;
  __builtin_memcpy(&bits, &x, sizeof x);
  return bits;
#endif
}

SPILLWAY_ANYWHERE float float_of_bits(unsigned bits) {
#ifdef __CUDA_ARCH__
  return __uint_as_float(bits);
#else
  float x = 0;
  __builtin_memcpy(&x, &bits, sizeof x);
  return x;
#endif
}

/// The neighbour whose last bit is set, unless `x` is a `float`. Rounding that once more gives what
/// rounding `x` would, since it is never a false tie.
SPILLWAY_ANYWHERE float rounded_to_odd(double x) {
  const auto nearest = static_cast<float>(x);
  const bool is_inexact = nearest < x || nearest > x;
  const bool is_farther_out = x < 0 ? nearest < x : nearest > x;
  return float_of_bits((bits_of_float(nearest) - (is_farther_out ? 1 : 0)) | (is_inexact ? 1 : 0));
}

/// Drops the low `count` bits, to nearest with ties to even.
SPILLWAY_ANYWHERE unsigned shift_rounding(unsigned bits, unsigned count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1U)) >> count;
}

/// IEEE 754's binary16.
struct Binary16 {
  /// Between the two formats' exponents, in a `float`'s bits.
  static constexpr unsigned bias = (127U - 15) << 23U;

  static SPILLWAY_ANYWHERE float decode(unsigned short bits) {
#ifdef __CUDA_ARCH__
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
#else
    const unsigned size = bits & 0x7fffU;
    const unsigned subnormal = bits_of_float(static_cast<float>(static_cast<int>(size)) * 0x1p-24F);
    const unsigned other = (size << 13U) + (size >= 0x7c00 ? 2 * bias : bias);
    return float_of_bits((bits & 0x8000U) << 16U | (size < 0x400 ? subnormal : other));
#endif
  }

  static SPILLWAY_ANYWHERE unsigned short encode(float x) {
#ifdef __CUDA_ARCH__
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
#else
    const unsigned size = bits_of_float(x) & 0x7fffffffU;
    // Beside 0.5, the last bit of a `float` is worth the smallest subnormal.
    const unsigned subnormal = bits_of_float(float_of_bits(size) + 0.5F) - bits_of_float(0.5F);
    const unsigned finite =
        size < bits_of_float(0x1p-14F) ? subnormal : shift_rounding(size - bias, 13);
    const unsigned any = size > 0x7f800000 ? 0x7e00 : finite > 0x7c00 ? 0x7c00 : finite;
    return static_cast<unsigned short>((bits_of_float(x) >> 16U & 0x8000U) | any);
#endif
  }
};

/// The upper half of a `float`.
struct Brain16 {
  static SPILLWAY_ANYWHERE float decode(unsigned short bits) {
    return float_of_bits(static_cast<unsigned>(bits) << 16U);
  }

  static SPILLWAY_ANYWHERE unsigned short encode(float x) {
    const unsigned bits = bits_of_float(x);
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000;
    return static_cast<unsigned short>(is_nan ? bits >> 16U | 0x40U : shift_rounding(bits, 16));
  }
};

template <class Format>
struct Half {
  Half() = default;
  // NOLINTBEGIN(google-explicit-constructor): it converts as the built-in reals do
  /// To the nearest, with ties to even.
  SPILLWAY_ANYWHERE Half(float x) : bits(Format::encode(x)) {}
  template <class Number, class = decltype(static_cast<double>(Number{}))>
  SPILLWAY_ANYWHERE Half(Number x) : Half(rounded_to_odd(static_cast<double>(x))) {}
  SPILLWAY_ANYWHERE operator float() const { return Format::decode(bits); }
  // NOLINTEND(google-explicit-constructor)

  unsigned short bits;
};

}  // namespace detail

// NOLINTBEGIN(readability-identifier-naming): like the built-in types, and NumPy's
/// 11 significant bits, up to 65504.
using float16 = detail::Half<detail::Binary16>;
/// 8 significant bits, with the range of `float`.
using bfloat16 = detail::Half<detail::Brain16>;
// NOLINTEND(readability-identifier-naming)

}  // namespace spillway

#undef SPILLWAY_ANYWHERE
