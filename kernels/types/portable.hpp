// The headers in this folder are compiled three ways: for the host, by nvcc, and by NVRTC, which
// has no standard library. So both back ends share one definition of every operation.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>  // NOLINT(modernize-deprecated-headers): global overloads, as on the device
#endif

#include <spillway/detail/operations.hpp>

// The second is for templates that are too long to be compiled again for each cell of a kernel.
#ifdef __CUDACC__
#define SPILLWAY_PORTABLE __device__ __forceinline__
#define SPILLWAY_OUT_OF_LINE static __device__ __noinline__
#else
#define SPILLWAY_PORTABLE inline __attribute__((always_inline))
#define SPILLWAY_OUT_OF_LINE __attribute__((noinline))
#endif

namespace spillway::kernels {

using detail::ElementType;
using detail::Operation;
using detail::Reduction;

using Int = long;
using Word = unsigned long;
static_assert(sizeof(Int) == 8);

constexpr Int highest_int = 0x7fffffffffffffff;
constexpr Int lowest_int = -highest_int - 1;

template <class T>
constexpr bool is_half = false;
template <class Format>
constexpr bool is_half<detail::Half<Format>> = true;

template <class T, class Other>
constexpr bool is_type = false;
template <class T>
constexpr bool is_type<T, T> = true;

template <class T>
constexpr bool is_real = is_type<T, float> || is_type<T, double> || is_half<T>;

/// The value whose bytes are the low bytes of `bits`.
template <class T>
SPILLWAY_PORTABLE T from_bits(Word bits) {
#ifdef __CUDACC__
  if constexpr (!is_real<T>) {
    return static_cast<T>(bits);
  } else if constexpr (is_half<T>) {
    T value;
    value.bits = static_cast<unsigned short>(bits);
    return value;
  } else if constexpr (sizeof(T) == 4) {
    return __uint_as_float(static_cast<unsigned>(bits));
  } else {
    return __longlong_as_double(static_cast<long long>(bits));
  }
#else
  T value;
  __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof(T));
  return value;
#endif
}

template <class T>
SPILLWAY_PORTABLE bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

template <class T>
SPILLWAY_PORTABLE T quiet_nan() {
  return from_bits<T>(sizeof(T) == 4 ? 0x7fc00000 : 0x7ff8000000000000);
}

template <class T>
SPILLWAY_PORTABLE T highest() {
  if constexpr (is_real<T>) {
    return from_bits<T>(sizeof(T) == 4 ? 0x7f800000 : 0x7ff0000000000000);
  } else {
    return highest_int;
  }
}

template <class T>
SPILLWAY_PORTABLE T lowest() {
  return is_real<T> ? -highest<T>() : static_cast<T>(lowest_int);
}

}  // namespace spillway::kernels
