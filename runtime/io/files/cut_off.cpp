#include "runtime/io/files/cut_off.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include "device/sizes.hpp"

namespace spillway::files {
namespace {

/// The number that ends a line.
struct Ending {
  std::string_view number;
  char before = '\n';
  std::string_view decimals;  ///< All that follows the point, exponent included.
};

/// Removes the last line, which has no line break, from `text`.
Ending take_ending(std::string_view& text) {
  const std::size_t line_start = text.rfind('\n') + 1;
  std::string_view line = text.substr(line_start);
  text = text.substr(0, std::max<std::size_t>(line_start, 1) - 1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.find_first_of("#%") != line.npos) return {};
  const std::size_t start = line.find_last_not_of("0123456789.eE+-") + 1;
  const std::string_view number = line.substr(start);
  const std::size_t point = number.find('.');
  return {number, start == 0 ? '\n' : line[start - 1],
          point == number.npos ? std::string_view{} : number.substr(point + 1)};
}

}  // namespace

void refuse_cut_off_number(const TextFile& file) {
  if (file.ends_with_line_break()) return;
  const std::string tail = file.tail(256 * device::kib);
  std::string_view text = tail;
  const Ending last = take_ending(text);
  if (last.number.empty()) return;

  // The shortest text of a number never ends in 0, so one that does was padded to a format.
  constexpr std::size_t enough_decimals = 20;
  std::size_t length = 0;
  std::size_t total = 0;
  bool is_padded = false;
  while (text.find('\n') != text.npos ||
         (!text.empty() && tail.size() + file.begin() == file.end())) {
    const Ending above = take_ending(text);
    if (above.decimals.empty() || above.before != last.before) break;
    if (length != 0 && above.decimals.size() != length) return;
    length = above.decimals.size();
    total += length;
    is_padded =
        is_padded || above.decimals.substr(0, above.decimals.find_first_of("eE")).ends_with('0');
  }
  // People type a few decimals, and leave out the zeros at will.
  constexpr std::size_t fewest_decimals = 4;
  if (is_padded && length >= fewest_decimals && total >= enough_decimals &&
      last.decimals.size() < length) {
    file.fail("is truncated: it stops at " + excerpt(last.number) +
              ", which is shorter than the numbers above it; if the file is whole, end it with a "
              "line break");
  }
}

}  // namespace spillway::files
