// Numbers to and from text, whatever the locale. Cells are passed as bytes of an `ElementType`, and
// need no alignment.
#pragma once

#include <cstddef>
#include <spillway/types.hpp>
#include <string>
#include <string_view>

#include "kernels/types/elements.hpp"

namespace spillway::files {

using detail::ElementType;
using kernels::size_of;

enum class Parsed { number, missing, not_a_number, not_an_integer, out_of_range };

/// Whether `text` is empty, or a marker such as "NA". Not "nan", which is a real.
[[nodiscard]] bool is_missing(std::string_view text);

/// Converts all of `text`. `decimal_mark` is '.' or ','.
///
/// Reals are rounded correctly; one too small for the type becomes 0, and one too large is out of
/// range. Those of 16 bits go by way of `double`. A whole number is exact, and may be spelled "3.0"
/// or "3e2"; a `bool` is 0 or 1. No text and markers such as "NA"
/// are `missing`, and store NaN in a real. After any other failure `cell` means nothing.
[[nodiscard]] Parsed parse_number(std::string_view text, char decimal_mark, ElementType type,
                                  std::byte* cell);

/// The quick way for a usual number at `begin`, whose end is not known. Returns that end, or null
/// to leave the verdict to `parse_number`. The text must end in a line break.
[[nodiscard]] const char* scan_number(const char* begin, const char* end, char decimal_mark,
                                      ElementType type, std::byte* cell);

/// What `parse_number` makes of `text` as a double.
[[nodiscard]] Parsed classify(std::string_view text, char decimal_mark);

/// Says why the value `shown` cannot be read as `type`, and what to do.
[[nodiscard]] std::string describe_failure(std::string_view shown, Parsed parsed, ElementType type);

/// For a number that is written for people, such as "1,234.5" or "(12)", a remark in brackets on
/// what stands in the way. Empty for any other text.
[[nodiscard]] std::string_view describe_notation(std::string_view text);

/// True if the one mark in `text` could as well group thousands, as in "1,234" or "-12.500".
[[nodiscard]] bool may_group_thousands(std::string_view text);

/// The type holds every whole number from 0 that has so many bits.
[[nodiscard]] int whole_bits(ElementType type);

/// Appends the shortest text that reads back as the same value, or for a real of 16 bits, as the
/// same `float`.
void append_number(std::string& text, ElementType type, const std::byte* cell);
void append_index(std::string& text, Index value);

/// False for -0, which a sparse format must store in order to keep its sign.
[[nodiscard]] bool is_plain_zero(ElementType type, const std::byte* cell);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Reads up to 18 digits, which cannot overflow, and returns their end. Something other than a
/// digit must end the text.
inline const char* scan_digits(const char* begin, Index& value) {
  const char* at = begin;
  Index sum = 0;
  for (; is_digit(*at) && at - begin < 18; ++at) sum = sum * 10 + (*at - '0');
  value = sum;
  return at;
}

}  // namespace spillway::files
