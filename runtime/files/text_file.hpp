#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace spillway::files {

/// A whole text file in memory, which turns a position in it into an error message.
class TextFile {
 public:
  /// Reads a file or a pipe.
  /// @throws FileError if it cannot be read, or is compressed, binary or in a wide encoding.
  explicit TextFile(const std::filesystem::path& path);

  /// The text without a byte-order mark. Lines end in "\n" or "\r\n", except perhaps the last.
  [[nodiscard]] std::string_view text() const { return bytes_; }

  /// Throws a `FileError` about the whole file.
  [[noreturn]] void fail(std::string_view message) const;

  /// Throws a `FileError` about the line that holds `where`, a view into `text()`.
  /// Columns count from 0 here, and from 1 in the message.
  [[noreturn]] void fail(std::string_view where, std::size_t column,
                         std::string_view message) const;

 private:
  void load(const std::filesystem::path& path);
  void require_plain_text() const;

  std::string name_;
  std::string bytes_;
};

/// Removes the first line from `text` and returns it without its "\n".
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(line.size() == text.size() ? line.size() : line.size() + 1);
  return line;
}

/// `text` for a message: in quotes, shortened, and with all but printable ASCII escaped.
[[nodiscard]] std::string excerpt(std::string_view text);

}  // namespace spillway::files
