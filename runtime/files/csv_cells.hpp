#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "runtime/files/text_file.hpp"

namespace spillway::files {

/// Spaces and tabs pad a cell, unless a tab separates cells. The "\r" of "\r\n" counts too.
constexpr bool is_padding(char c, char separator) {
  return c == ' ' || c == '\r' || (c == '\t' && separator != '\t');
}

constexpr std::string_view trim(std::string_view text, char separator) {
  while (!text.empty() && is_padding(text.front(), separator)) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back(), separator)) text.remove_suffix(1);
  return text;
}

/// Removes the first line that is not blank from `text`, and returns it without its padding.
/// Returns nothing at the end of the text.
inline std::string_view take_row(std::string_view& text, char separator) {
  while (!text.empty()) {
    const std::string_view line = trim(take_line(text), separator);
    if (!line.empty()) return line;
  }
  return {};
}

/// Walks over the cells of the record at the start of a text. A record ends at the first line break
/// outside quotes. A space as the separator stands for any run of padding.
class CellReader {
 public:
  CellReader(const TextFile& file, std::string_view text, char separator)
      : file_(&file), rest_(text), separator_(separator) {}

  [[nodiscard]] bool done() const { return done_; }
  /// The number of cells read.
  [[nodiscard]] std::size_t count() const { return count_; }
  /// The text after them.
  [[nodiscard]] std::string_view rest() const { return rest_; }

  /// The next cell without its quotes and padding. A doubled quote inside stays doubled.
  /// @throws FileError if its quotes are unbalanced.
  std::string_view next() {
    skip_padding();
    const std::string_view cell = rest_.starts_with('"') ? take_quoted() : take_bare();
    take_boundary();
    ++count_;
    return trim(cell, separator_);
  }

 private:
  [[nodiscard]] bool ends_cell(char c) const {
    return c == separator_ || c == '\n' || (separator_ == ' ' && c == '\t');
  }

  void skip_padding() {
    while (!rest_.empty() && is_padding(rest_.front(), separator_)) rest_.remove_prefix(1);
  }

  std::string_view take_bare() {
    std::size_t size = 0;
    while (size < rest_.size() && !ends_cell(rest_[size])) ++size;
    const std::string_view cell = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return cell;
  }

  std::string_view take_quoted() {
    std::size_t close = rest_.find('"', 1);
    while (close != std::string_view::npos && rest_.substr(close).starts_with("\"\"")) {
      close = rest_.find('"', close + 2);
    }
    if (close == std::string_view::npos) file_->fail(rest_, count_, "a quote is never closed");
    const std::string_view cell = rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    return cell;
  }

  void take_boundary() {
    skip_padding();
    done_ = rest_.empty() || rest_.front() == '\n';
    if (!done_ && separator_ == ' ') return;
    if (!done_ && rest_.front() != separator_) {
      file_->fail(rest_, count_,
                  "text follows a closing quote; if it separates cells, set "
                  "ReadOptions::separator");
    }
    rest_.remove_prefix(std::min<std::size_t>(1, rest_.size()));
  }

  const TextFile* file_;
  std::string_view rest_;
  char separator_;
  std::size_t count_ = 0;
  bool done_ = false;
};

}  // namespace spillway::files
