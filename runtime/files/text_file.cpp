#include "runtime/files/text_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <spillway/errors.hpp>
#include <system_error>

namespace spillway::files {
namespace {

using namespace std::string_view_literals;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

struct Signature {
  std::string_view prefix;
  std::string_view refusal;
};

constexpr std::string_view wide_text = "is UTF-16 or UTF-32 text; save it as UTF-8";
constexpr std::array signatures{
    Signature{"\xFF\xFE", wide_text},
    Signature{"\xFE\xFF", wide_text},
    Signature{"\0\0\xFE\xFF"sv, wide_text},
    Signature{"\x1F\x8B", "is compressed with gzip; decompress it first"},
    Signature{"\x28\xB5\x2F\xFD", "is compressed with zstd; decompress it first"},
    Signature{"\xFD\x37zXZ", "is compressed with xz; decompress it first"},
    Signature{"PK\x03\x04", "is a zip archive or a workbook; unpack it or export it as CSV"},
    Signature{"\xD0\xCF\x11\xE0", "is an Office document; export it as CSV"},
};

std::string last_system_error() { return std::generic_category().message(errno); }

// Some spreadsheets end lines with "\r" alone.
void replace_lone_returns(std::string& text) {
  for (auto at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
}

}  // namespace

TextFile::TextFile(const std::filesystem::path& path) : name_(path.string()) {
  load(path);
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (bytes_.starts_with(byte_order_mark)) bytes_.erase(0, byte_order_mark.size());
  replace_lone_returns(bytes_);
}

void TextFile::fail(std::string_view message) const {
  throw FileError{fmt::format("{}: {}", name_, message)};
}

void TextFile::fail(std::string_view where, std::size_t column, std::string_view message) const {
  const auto line = std::count(bytes_.data(), where.data(), '\n') + 1;
  fail(fmt::format("line {}, column {}: {}", line, column + 1, message));
}

void TextFile::load(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) fail("is a directory, not a file");
  const std::unique_ptr<std::FILE, CloseFile> file{std::fopen(path.c_str(), "rb")};
  if (!file) fail("cannot be opened: " + last_system_error());

  // The size is only a hint: a pipe has none.
  const auto size_bytes = std::filesystem::file_size(path, error);
  if (!error) bytes_.reserve(size_bytes);
  std::string piece(std::size_t{1} << 16U, '\0');
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) {
    const bool is_first = bytes_.empty();
    bytes_.append(piece, 0, count);
    if (is_first) require_plain_text();
  }
  if (std::ferror(file.get()) != 0) fail("cannot be read: " + last_system_error());
}

void TextFile::require_plain_text() const {
  for (const auto& [prefix, refusal] : signatures) {
    if (bytes_.starts_with(prefix)) fail(refusal);
  }
  if (bytes_.find('\0') != std::string::npos) {
    fail("holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text");
  }
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 40;
  std::string shown = "\"";
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    shown += byte >= ' ' && byte <= '~' ? std::string{c} : fmt::format("\\x{:02X}", byte);
  }
  return shown + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace spillway::files
