#include "runtime/io/files/numbers.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>
#include <spillway/detail/untyped.hpp>
#include <string>
#include <system_error>

#include "kernels/types/dispatch.hpp"
#include "runtime/io/files/conversion.hpp"

namespace spillway::files {
namespace {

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

template <std::integral Whole>
Parsed parse_digits(std::string_view text, Whole& value) {
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  const auto result = std::from_chars(begin, end, value);
  if (result.ec == std::errc::invalid_argument || result.ptr != end) return Parsed::not_a_number;
  return result.ec == std::errc{} ? Parsed::number : Parsed::out_of_range;
}

// Moves the decimal mark of a well-formed, finite real in its text, since a double would round
// integers past 2^53.
template <std::integral Whole>
Parsed parse_whole_real(std::string_view text, char decimal_mark, Whole& value) {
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
  if (text.starts_with('-') && std::is_unsigned_v<Whole>) return Parsed::out_of_range;
  if (text.starts_with('-')) digits.insert(digits.begin(), '-');
  return parse_digits(digits, value);
}

template <std::integral Whole>
Parsed parse(std::string_view text, char decimal_mark, Whole& value) {
  if (const Parsed plain = parse_digits(text, value); plain != Parsed::not_a_number) return plain;
  double real = 0;
  if (const Parsed parsed = parse(text, decimal_mark, real); parsed != Parsed::number) {
    return parsed;
  }
  return std::isfinite(real) ? parse_whole_real(text, decimal_mark, value) : Parsed::not_an_integer;
}

/// Clinger's shortcut: where the digits and the power of ten are both exact, one division rounds
/// correctly. Returns the number's end, or null if it is not of that kind.
template <Real T>
const char* scan_short_decimal(const char* begin, const char* mark, Index whole, T& value) {
  constexpr int most_decimals = sizeof(T) == 4 ? 10 : 17;
  static constexpr auto powers = [] {
    std::array<T, most_decimals + 1> all{1};
    for (std::size_t i = 1; i < all.size(); ++i) all.at(i) = 10 * all.at(i - 1);
    return all;
  }();
  auto digits = static_cast<std::uint64_t>(whole);
  const char* stop = mark + 1;
  for (; is_digit(*stop); ++stop) digits = digits * 10 + (*stop - '0');
  const std::ptrdiff_t decimals = stop - mark - 1;
  if (decimals == 0 || decimals > most_decimals || stop - begin > 19 || is_letter(*stop) ||
      digits >> std::numeric_limits<T>::digits != 0) {
    return nullptr;
  }
  value = static_cast<T>(static_cast<Index>(digits)) / powers[decimals];
  return stop;
}

template <Real T>
const char* scan(const char* begin, const char* end, char decimal_mark, T& value) {
  // Signs come at random, so a branch on one would be mispredicted half of the time.
  constexpr std::array<T, 2> signs{1, -1};
  const auto minus = static_cast<std::size_t>(*begin == '-');
  begin += minus;
  Index whole = 0;
  const char* stop = scan_digits(begin, whole);
  if (stop == begin && *stop != decimal_mark) return nullptr;
  const char* quick =
      *stop == decimal_mark ? scan_short_decimal(begin, stop, whole, value) : nullptr;
  if (quick != nullptr) {
    stop = quick;
  } else if (*stop == decimal_mark || is_digit(*stop) || is_letter(*stop)) {
    const fast_float::parse_options options{fast_float::chars_format::general, decimal_mark};
    const auto result = fast_float::from_chars_advanced(begin, end, value, options);
    if (result.ec != std::errc{} || std::isinf(value)) return nullptr;
    stop = result.ptr;
  } else {
    value = static_cast<T>(whole);  // This rounds just as the general algorithm would.
  }
  value *= signs[minus];
  return stop;
}

const char* scan(const char* begin, const char* end, char /*decimal_mark*/, Index& value) {
  const auto result = std::from_chars(begin, end, value);
  return result.ec == std::errc{} ? result.ptr : nullptr;
}

/// It is apart, so that the other types' loop stays as small as it can be.
[[gnu::noinline]] const char* scan_converted(const char* begin, const char* end, char decimal_mark,
                                             ElementType type, std::byte* cell) {
  const ElementType wide = kernels::is_real_type(type) ? ElementType::float64 : ElementType::int64;
  std::array<std::byte, sizeof(Index)> number{};
  const char* const stop = scan_number(begin, end, decimal_mark, wide, number.data());
  const bool fits =
      stop != nullptr && convert_cell(wide, number.data(), type, cell) == Parsed::number;
  return fits ? stop : nullptr;
}

template <class T>
Parsed parse_as(std::string_view text, char decimal_mark, ElementType type, std::byte* cell) {
  T value{};
  Parsed parsed = parse(without_plus(text), decimal_mark, value);
  if (parsed == Parsed::not_a_number && is_missing(text)) {
    parsed = Parsed::missing;
    value = std::numeric_limits<T>::quiet_NaN();
  }
  constexpr ElementType own = detail::element_type<T>;
  if (type == own) {
    std::memcpy(cell, &value, sizeof value);
    return parsed;
  }
  if (parsed != Parsed::number && parsed != Parsed::missing) return parsed;
  const Parsed fit = convert_cell(own, reinterpret_cast<const std::byte*>(&value), type, cell);
  return fit == Parsed::number ? parsed : fit;
}

template <class T>
void append(std::string& text, T value) {
  std::array<char, 32> digits{};
  const char* const end = std::to_chars(digits.begin(), digits.end(), value).ptr;
  text.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

}  // namespace

bool is_missing(std::string_view text) {
  constexpr auto markers = std::to_array<std::string_view>(
      {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"});
  return std::ranges::find(markers, text) != markers.end();
}

Parsed parse_number(std::string_view text, char decimal_mark, ElementType type, std::byte* cell) {
  if (type == ElementType::float32) return parse_as<float>(text, decimal_mark, type, cell);
  if (type == ElementType::uint64) return parse_as<std::uint64_t>(text, decimal_mark, type, cell);
  return kernels::is_real_type(type) ? parse_as<double>(text, decimal_mark, type, cell)
                                     : parse_as<Index>(text, decimal_mark, type, cell);
}

// Most of a load is spent here, and fast_float is much slower when its steps are calls.
[[gnu::flatten]] const char* scan_number(const char* begin, const char* end, char decimal_mark,
                                         ElementType type, std::byte* cell) {
  if (!kernels::is_working_type(type)) return scan_converted(begin, end, decimal_mark, type, cell);
  return kernels::with_type(type, [&](auto value) {
    const char* const stop = scan(begin, end, decimal_mark, value);
    std::memcpy(cell, &value, sizeof value);
    return stop;
  });
}

Parsed classify(std::string_view text, char decimal_mark) {
  std::array<std::byte, sizeof(double)> cell{};
  return parse_number(text, decimal_mark, ElementType::float64, cell.data());
}

std::string describe_failure(std::string_view shown, Parsed parsed, ElementType type) {
  const std::string value(shown);
  const std::string advice = "; read the file as double";
  if (parsed == Parsed::not_a_number) return value + " is not a number";
  if (parsed == Parsed::not_an_integer) return value + " is not an integer" + advice;
  if (parsed == Parsed::missing) {
    const std::string_view name = type == ElementType::int64 ? "an Index" : kernels::name_of(type);
    return value + " is a missing value, which " + std::string(name) + " cannot hold" + advice;
  }
  if (type == ElementType::float64) return value + " is out of range for double";
  return value + " is out of range for " + std::string(kernels::name_of(type)) + advice;
}

std::string_view describe_notation(std::string_view text) {
  if (std::ranges::none_of(text, is_digit) || std::ranges::any_of(text, is_letter)) return {};
  if (text.starts_with("\u2212") || text.ends_with('-') ||
      (text.starts_with('(') && text.ends_with(')'))) {
    return " (a negative one must start with an ASCII minus sign)";
  }
  for (const std::string_view mark : {",", ".", " ", "'", "\u00A0", "\u202F"}) {
    const std::size_t at = text.find(mark);
    if (at == 0 || at > 4) continue;
    const std::string_view rest = text.substr(at + mark.size());
    if (std::ranges::find_if_not(rest, is_digit) - rest.begin() == 3) {
      return " (thousands marks are not read)";
    }
  }
  return {};
}

int whole_bits(ElementType type) {
  if (type == ElementType::float16) return 11;
  if (type == ElementType::bfloat16) return 8;
  return kernels::with_any_type(type, []<class T>(T) { return std::numeric_limits<T>::digits; });
}

void append_number(std::string& text, ElementType type, const std::byte* cell) {
  kernels::with_any_type(type, [&](auto stored) {
    std::memcpy(&stored, cell, sizeof stored);
    const auto value = +stored;
    if (std::isnan(value)) {
      text += "nan";  // Not every reader takes "-nan".
    } else {
      append(text, value);
    }
  });
}

void append_index(std::string& text, Index value) { append(text, value); }

bool is_plain_zero(ElementType type, const std::byte* cell) {
  return std::all_of(cell, cell + size_of(type), [](std::byte b) { return b == std::byte{0}; });
}

bool may_group_thousands(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const std::size_t mark = text.find_first_of(".,");
  return mark >= 1 && mark <= 3 && text.size() == mark + 4 && text[0] != '0' &&
         std::ranges::all_of(text.substr(0, mark), is_digit) &&
         std::ranges::all_of(text.substr(mark + 1), is_digit);
}

}  // namespace spillway::files
