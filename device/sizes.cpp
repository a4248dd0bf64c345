#include "device/sizes.hpp"

#include <fmt/format.h>

#include <array>
#include <limits>
#include <spillway/errors.hpp>

namespace spillway::device {

std::size_t checked_bytes(std::size_t count, std::size_t element_bytes) {
  constexpr auto most = static_cast<std::size_t>(std::numeric_limits<std::ptrdiff_t>::max());
  if (count > most / element_bytes) {
    throw ArgumentError{
        fmt::format("{} elements of {} bytes overflow the address space", count, element_bytes)};
  }
  return count * element_bytes;
}

void check_span(const char* what, std::size_t offset, std::size_t count, std::size_t size) {
  if (offset > size || count > size - offset) {
    throw ShapeError{fmt::format("{}: {} elements at offset {} do not fit a buffer of {}", what,
                                 count, offset, size)};
  }
}

std::string format_bytes(std::uint64_t size_bytes) {
  if (size_bytes < kib) return fmt::format("{} B", size_bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(size_bytes) / kib;
  std::size_t unit = 0;
  for (; value >= kib; ++unit) value /= kib;
  return fmt::format("{:.2f} {}", value, units.at(unit));
}

}  // namespace spillway::device
