#include "runtime/files/numbers.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <string>
#include <system_error>

namespace spillway::files {
namespace {

bool is_missing(std::string_view text) {
  constexpr auto markers = std::to_array<std::string_view>(
      {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"});
  return std::ranges::find(markers, text) != markers.end();
}

std::string_view without_plus(std::string_view text) {
  return text.size() > 1 && text[0] == '+' && text[1] != '-' ? text.substr(1) : text;
}

template <Real T>
Parsed parse(std::string_view text, char decimal_mark, T& value) {
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  const fast_float::parse_options options{fast_float::chars_format::general, decimal_mark};
  const auto result = fast_float::from_chars_advanced(begin, end, value, options);
  if (result.ec == std::errc::invalid_argument || result.ptr != end) return Parsed::not_a_number;
  // Only some versions of fast_float report overflow, and all give an infinity for it.
  if (std::isinf(value) && std::ranges::any_of(text, is_digit)) return Parsed::out_of_range;
  return Parsed::number;
}

Parsed parse_digits(std::string_view text, Index& value) {
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  const auto result = std::from_chars(begin, end, value);
  if (result.ec == std::errc::invalid_argument || result.ptr != end) return Parsed::not_a_number;
  return result.ec == std::errc{} ? Parsed::number : Parsed::out_of_range;
}

// Moves the decimal mark of a well-formed, finite real in its text, since a double would round
// integers past 2^53.
Parsed parse_whole_real(std::string_view text, char decimal_mark, Index& value) {
  const std::string_view mantissa = text.substr(0, text.find_first_of("eE"));
  std::string digits;
  Index decimals = 0;
  for (bool past_mark = false; const char c : mantissa) {
    past_mark = past_mark || c == decimal_mark;
    if (!is_digit(c)) continue;
    digits += c;
    if (past_mark) ++decimals;
  }
  for (; digits.ends_with('0'); --decimals) digits.pop_back();
  if (digits.empty()) return parse_digits("0", value);

  Index exponent = 0;
  if (mantissa.size() < text.size() &&
      parse_digits(without_plus(text.substr(mantissa.size() + 1)), exponent) != Parsed::number) {
    return Parsed::out_of_range;
  }
  if (exponent < decimals) return Parsed::not_an_integer;
  // The number is finite as a double, so this is at most 308 zeros.
  digits.append(static_cast<std::size_t>(exponent - decimals), '0');
  if (text.starts_with('-')) digits.insert(digits.begin(), '-');
  return parse_digits(digits, value);
}

Parsed parse(std::string_view text, char decimal_mark, Index& value) {
  if (const Parsed plain = parse_digits(text, value); plain != Parsed::not_a_number) return plain;
  double real = 0;
  if (const Parsed parsed = parse(text, decimal_mark, real); parsed != Parsed::number) {
    return parsed;
  }
  return std::isfinite(real) ? parse_whole_real(text, decimal_mark, value) : Parsed::not_an_integer;
}

}  // namespace

template <Element T>
Parsed parse_number(std::string_view text, char decimal_mark, T& value) {
  const Parsed parsed = parse(without_plus(text), decimal_mark, value);
  return parsed == Parsed::not_a_number && is_missing(text) ? Parsed::missing : parsed;
}

template Parsed parse_number(std::string_view, char, float&);
template Parsed parse_number(std::string_view, char, double&);
template Parsed parse_number(std::string_view, char, Index&);

bool may_group_thousands(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const std::size_t mark = text.find_first_of(".,");
  return mark >= 1 && mark <= 3 && text.size() == mark + 4 && text[0] != '0' &&
         std::ranges::all_of(text.substr(0, mark), is_digit) &&
         std::ranges::all_of(text.substr(mark + 1), is_digit);
}

}  // namespace spillway::files
