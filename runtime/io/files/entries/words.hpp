#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "runtime/io/files/numbers.hpp"
#include "runtime/io/files/text_file.hpp"

namespace spillway::files {

/// Room for a cell of any element type.
using Value = std::array<std::byte, 8>;

/// Walks over lines of words between spaces and tabs. A comment runs from its mark to the line's
/// end. In messages, a column is a word.
class Words {
 public:
  Words(const Passage& passage, char comment_mark)
      : passage_(&passage),
        at_(passage.text().data()),
        end_(at_ + passage.text().size()),
        comment_mark_(comment_mark) {}

  /// Leaves the current line for the next that holds a word. Returns false if there is none.
  bool next_line() {
    if (line_ != nullptr) leave_line();
    for (; at_ != end_; leave_line()) {
      line_ = at_;
      if (has_word()) return true;
    }
    line_ = nullptr;
    return false;
  }

  /// Moves to the line's next word, if it has one.
  bool has_word() {
    while (is_space(*at_)) ++at_;
    return *at_ != '\n' && *at_ != comment_mark_;
  }

  [[nodiscard]] const char* at() const { return at_; }
  void move_to(const char* where) { at_ = where; }

  /// The text from here to the end of the word.
  [[nodiscard]] std::string_view peek() const;
  /// The text from here to the comment or the end of the line.
  [[nodiscard]] std::string_view rest_of_line() const;
  /// Where the next line starts.
  [[nodiscard]] Offset after_line() const;

  /// Takes the next word, which must be an integer in [`least`, `most`]. `what` names it in errors.
  Index take_integer(std::string_view what, Index least, Index most) {
    has_word();
    Index value = 0;
    const char* const stop = scan_digits(at_, value);
    if (stop == at_ || !ends_word(*stop) || value < least || value > most) {
      return take_unusual_integer(what, least, most);
    }
    at_ = stop;
    return value;
  }

  /// Takes the number that starts right here.
  void take_value(ElementType type, Value& value) {
    const char* const stop = scan_number(at_, end_, '.', type, value.data());
    if (stop == nullptr || !ends_word(*stop)) return take_unusual_value(type, value);
    at_ = stop;
  }

  /// Throws a `FileError` about the word at the current position.
  [[noreturn]] void fail(std::string_view message) const;

 private:
  static bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r'; }
  [[nodiscard]] bool ends_word(char c) const {
    return is_space(c) || c == '\n' || c == comment_mark_;
  }

  void leave_line() { at_ = (*at_ == '\n' ? at_ : line_end()) + 1; }
  [[nodiscard]] const char* line_end() const {
    return at_ + std::string_view(at_, end_).find('\n');
  }

  Index take_unusual_integer(std::string_view what, Index least, Index most);
  void take_unusual_value(ElementType type, Value& value);

  const Passage* passage_;
  const char* at_;
  const char* end_;
  const char* line_ = nullptr;
  char comment_mark_;
};

}  // namespace spillway::files
