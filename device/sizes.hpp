// Arithmetic on sizes, and their spelling in messages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace spillway::device {

inline constexpr std::size_t kib = std::size_t{1} << 10U;
inline constexpr std::size_t mib = std::size_t{1} << 20U;
inline constexpr std::size_t gib = std::size_t{1} << 30U;

/// Every allocation starts at a multiple of this, so no result depends on where a block lies.
inline constexpr std::size_t alignment_bytes = 256;

template <class T>
constexpr T ceil_div(T n, T divisor) {
  return n / divisor + (n % divisor != 0 ? 1 : 0);
}

constexpr std::size_t aligned(std::size_t size_bytes) {
  return ceil_div(size_bytes, alignment_bytes) * alignment_bytes;
}

/// `count * element_bytes`.
/// @throws ArgumentError if no address space could hold that.
std::size_t checked_bytes(std::size_t count, std::size_t element_bytes);

/// @throws ShapeError, naming `what`, unless [offset, offset + count) lies within [0, size).
void check_span(const char* what, std::size_t offset, std::size_t count, std::size_t size);

/// Such as "512 B" or "1.50 GiB".
std::string format_bytes(std::uint64_t size_bytes);

}  // namespace spillway::device
