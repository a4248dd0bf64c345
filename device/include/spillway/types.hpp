#pragma once

#include <concepts>
#include <cstdint>

namespace spillway {

/// Extents, positions and the integer element type.
using Index = std::int64_t;

template <class T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;

template <class T>
concept Element = Real<T> || std::same_as<T, Index>;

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
