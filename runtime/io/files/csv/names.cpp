#include "runtime/io/files/csv/names.hpp"

#include <algorithm>

#include "runtime/io/files/csv/record.hpp"
#include "runtime/io/files/text_file.hpp"

namespace spillway::files {
namespace {

std::string_view without_padding(std::string_view name) { return trim(name, ','); }

// An apostrophe of the user's own gets another, so that different names stay different.
bool may_be_formula(std::string_view name) {
  const std::string_view text = without_padding(name);
  if (text.empty() || (kind_of(text) == CellKind::number && is_digit(text.back()))) return false;
  return text.substr(0, 1).find_first_of("=+-@'") == 0;
}

std::string as_text(std::string_view name) { return '\'' + std::string(name); }

enum class Case { matters, ignored };

std::vector<std::size_t> find_spellings(std::string_view name, const std::vector<Cell>& header,
                                        Case letter_case) {
  const auto same = [&](std::string_view text, std::string_view wanted) {
    text = without_padding(text);
    return text == wanted || (letter_case == Case::ignored && to_lower(text) == to_lower(wanted));
  };
  std::vector<std::string> spellings{std::string(name), as_text(name)};
  if (may_be_formula(name)) std::ranges::reverse(spellings);
  std::vector<std::size_t> found;
  for (const std::string& spelling : spellings) {
    const std::string_view bare = without_padding(spelling);
    const std::string in_quotes = with_doubled_quotes(bare);
    for (std::size_t i = 0; i < header.size(); ++i) {
      if (same(header[i].text, bare) || same(header[i].text, in_quotes)) found.push_back(i);
    }
    if (!found.empty()) return found;
  }
  const std::string_view first = header.front().text;
  if (first.starts_with('#') && (same(first.substr(1), name) ||
                                 same(first.substr(1), '"' + with_doubled_quotes(name) + '"'))) {
    found.push_back(0);
  }
  return found;
}

}  // namespace

std::string spell_header(const std::vector<std::string>& names, char separator, bool has_rows) {
  std::vector<std::string> cells;
  bool quotes_all = false;
  for (const std::string& name : names) {
    const CellKind kind = kind_of(without_padding(name));
    // A single column shows no separator, so a reader assumes a comma.
    const bool has_separator =
        name.find(separator) != name.npos || (names.size() == 1 && name.find(',') != name.npos);
    // Quotes mark a name only above bare numbers, and only if nothing else calls for them.
    const bool is_lost = (kind != CellKind::name && !has_rows) ||
                         (is_value(kind) && has_separator) ||
                         (kind == CellKind::empty && cells.empty());
    const bool is_marked = is_lost || may_be_formula(name);
    cells.push_back(is_marked ? as_text(name) : name);
    quotes_all = quotes_all || (!is_marked && kind != CellKind::name && kind != CellKind::empty);
  }

  // Any separator that a reader might detect is quoted too.
  const std::string special =
      std::string(names.size() == 1 ? "\",;\t\r\n |" : "\",;\t\r\n") + separator;
  std::string line;
  for (const std::string& cell : cells) {
    const bool is_quoted = quotes_all || cell.empty() || cell.starts_with('#') ||
                           cell.find_first_of(special) != cell.npos;
    line += (is_quoted ? '"' + with_doubled_quotes(cell) + '"' : cell) + separator;
  }
  if (!line.empty()) line.back() = '\n';
  return line;
}

std::vector<std::size_t> columns_named(std::string_view name, const std::vector<Cell>& header) {
  std::vector<std::size_t> found = find_spellings(name, header, Case::matters);
  return found.empty() ? find_spellings(name, header, Case::ignored) : found;
}

}  // namespace spillway::files
