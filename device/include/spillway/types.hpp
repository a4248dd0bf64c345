#pragma once

#include <concepts>
#include <cstdint>
#include <spillway/half.hpp>

namespace spillway {

/// Extents and positions.
using Index = std::int64_t;

namespace detail {
template <class T, class... Types>
concept OneOf = (std::same_as<T, Types> || ...);
}

/// The types of factorisations, draws, layers and sparse matrices.
template <class T>
concept Real = detail::OneOf<T, float, double>;

template <class T>
concept Floating = Real<T> || detail::OneOf<T, float16, bfloat16>;

template <class T>
concept Element =
    Floating<T> || detail::OneOf<T, bool, std::int8_t, std::int16_t, std::int32_t, Index,
                                 std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>;

/// An amount of memory.
struct Bytes {
  explicit constexpr Bytes(std::uint64_t n) : count(n) {}
  std::uint64_t count;
};

inline namespace literals {
constexpr Bytes operator""_KiB(unsigned long long n) { return Bytes(n << 10U); }
constexpr Bytes operator""_MiB(unsigned long long n) { return Bytes(n << 20U); }
constexpr Bytes operator""_GiB(unsigned long long n) { return Bytes(n << 30U); }
}  // namespace literals

}  // namespace spillway
