#pragma once

#include <spillway/types.hpp>
#include <string_view>

namespace spillway::files {

enum class Parsed { number, missing, not_a_number, not_an_integer, out_of_range };

/// Converts all of `text`, whatever the locale. `decimal_mark` is '.' or ','.
///
/// Reals are rounded correctly; one too small for `T` becomes 0, and one too large is out of range.
/// An `Index` is exact, and may be spelled "3.0" or "3e2". No text and markers such as "NA" are
/// `missing`. `value` means nothing unless the result is `number`.
template <Element T>
[[nodiscard]] Parsed parse_number(std::string_view text, char decimal_mark, T& value);

/// True if the one mark in `text` could as well group thousands, as in "1,234" or "-12.500".
[[nodiscard]] bool may_group_thousands(std::string_view text);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace spillway::files
