#include "runtime/io/files/entries/words.hpp"

#include <fmt/format.h>

#include <bit>

namespace spillway::files {

std::string_view Words::peek() const {
  const char* stop = at_;
  while (!ends_word(*stop)) ++stop;
  return {at_, stop};
}

std::string_view Words::rest_of_line() const {
  const std::string_view line(at_, line_end());
  return line.substr(0, line.find(comment_mark_));
}

Offset Words::after_line() const { return passage_->offset_of(line_end() + 1); }

void Words::fail(std::string_view message) const {
  std::size_t column = 0;
  for (const char* c = line_; c < at_; ++c) {
    // What is missing after "index:" belongs to that word.
    if (!is_space(*c) && *c != ':' && (is_space(c[1]) || c[1] == '\n')) ++column;
  }
  passage_->fail(line_, column, message);
}

Index Words::take_unusual_integer(std::string_view what, Index least, Index most) {
  const std::string_view word = peek();
  if (word.empty()) fail(fmt::format("the line ends before {}", what));
  Value cell{};
  const Parsed parsed = parse_number(word, '.', ElementType::int64, cell.data());
  const auto value = std::bit_cast<Index>(cell);
  if (parsed != Parsed::number || value < least || value > most) {
    fail(fmt::format("{} is {}; it must be an integer from {} to {}", what, excerpt(word), least,
                     most));
  }
  at_ += word.size();
  return value;
}

void Words::take_unusual_value(ElementType type, Value& value) {
  const std::string_view word = peek();
  if (word.empty()) fail("a value is missing");
  const Parsed parsed = parse_number(word, '.', type, value.data());
  if (parsed != Parsed::number) {
    fail(describe_failure(excerpt(word), parsed == Parsed::missing ? Parsed::not_a_number : parsed,
                          type));
  }
  at_ += word.size();
}

}  // namespace spillway::files
