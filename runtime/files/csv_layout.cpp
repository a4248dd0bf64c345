#include "runtime/files/csv_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "runtime/files/csv_cells.hpp"
#include "runtime/files/numbers.hpp"

namespace spillway::files {
namespace {

bool contains(std::string_view text, char c) { return text.find(c) != std::string_view::npos; }

void skip_blank_lines(std::string_view& text, char separator) {
  for (std::string_view rest = text; !rest.empty() && trim(take_line(rest), separator).empty();) {
    text = rest;
  }
}

// Excel reads and some programs write a first line such as "sep=;".
std::optional<char> take_separator_line(std::string_view& text) {
  std::string_view rest = text;
  std::string_view line = take_line(rest);
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.size() != 5 || !line.starts_with("sep=") || !contains(",;|\t", line.back())) return {};
  text = rest;
  return line.back();
}

// Removes a record from `text` before its separator is known, and returns its outline: no spaces,
// and an 'x' for each run of text, quoted or not. So `"a,b"; 1,5` gives "x;x,x".
std::string take_outline(std::string_view& text) {
  skip_blank_lines(text, ',');
  std::string outline;
  bool in_quotes = false;
  bool cell_is_quoted = false;
  for (; !text.empty() && (in_quotes || text.front() != '\n'); text.remove_prefix(1)) {
    const char c = text.front();
    if (c == '"' && (cell_is_quoted || !outline.ends_with('x'))) {
      cell_is_quoted = true;
      in_quotes = !in_quotes;
    }
    if (!in_quotes && contains(",;\t", c)) {
      outline += c;
      cell_is_quoted = false;
    } else if (!is_padding(c, ',') && !outline.ends_with('x')) {
      outline += 'x';
    }
  }
  return outline;
}

// A tab next to a comma or at the end of a line may be padding; one between two cells is not.
bool has_tab_between_cells(std::string outline) {
  outline.erase(std::ranges::unique(outline).begin(), outline.end());
  return outline.find("x\tx") != std::string::npos;
}

// Names may hold any punctuation, so the second record counts for more than the first. Commas come
// last because they are also decimal marks.
char detect_separator(std::string_view text) {
  const std::string first = take_outline(text);
  const std::string second = take_outline(text);
  const bool tab_separates = has_tab_between_cells(first) || has_tab_between_cells(second);
  for (const std::string& outline : {second, first}) {
    if (contains(outline, ';')) return ';';
    if (contains(outline, '\t') && (tab_separates || !contains(outline, ','))) return '\t';
    if (contains(outline, ',')) return ',';
  }
  return ',';
}

bool is_number(std::string_view cell, char decimal_mark) {
  double value = 0;
  const Parsed parsed = parse_number(cell, decimal_mark, value);
  return parsed == Parsed::number || parsed == Parsed::out_of_range;
}

bool is_value(std::string_view cell) {
  double value = 0;
  return parse_number(cell, '.', value) != Parsed::not_a_number || is_number(cell, ',');
}

// "x1" and "(cm)" are names. "12%", "$5", "1.2.3", "?" and "#DIV/0!" are more likely bad data.
bool is_name(std::string_view cell) {
  if (cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'))) return false;
  for (const char c : cell) {
    if (is_letter(c) || is_digit(c)) return is_letter(c);
  }
  return std::ranges::any_of(cell, [](unsigned char c) { return c > 0x7F; });
}

// A line is dropped only if it holds a name and no value.
bool detect_header(const TextFile& file, const std::vector<std::string_view>& cells) {
  const auto text = std::ranges::find_if_not(cells, is_value);
  if (text == cells.end()) return false;
  const bool has_value = std::ranges::any_of(
      cells, [](std::string_view cell) { return !cell.empty() && is_value(cell); });
  if (!has_value && std::ranges::any_of(cells, is_name)) return true;
  file.fail(*text, static_cast<std::size_t>(text - cells.begin()),
            fmt::format("{} is not a number, yet the line does not look like a header; if it is "
                        "one, set ReadOptions::header = true{}",
                        excerpt(*text),
                        cells.size() == 1 ? "; if it holds several cells, set "
                                            "ReadOptions::separator"
                                          : ""));
}

// The columns up to the last that has a name or a value. Spreadsheets and print loops leave
// separators at the end of every line.
std::size_t count_used_columns(const TextFile& file, const CsvLayout& layout,
                               std::vector<std::string_view> first) {
  while (!first.empty() && first.back().empty()) first.pop_back();
  std::size_t used = first.size();
  for (std::string_view rest = layout.body; used < layout.cells_per_line && !rest.empty();) {
    CellReader cells(file, take_row(rest, layout.separator), layout.separator);
    while (!cells.done() && cells.count() < layout.cells_per_line) {
      if (!cells.next().empty()) used = std::max(used, cells.count());
    }
  }
  if (used < layout.cells_per_line && !layout.has_header) {
    file.fail(layout.body, used,
              "the column is empty on every line; remove the separator at the end of each line, "
              "or write NA if these are missing values");
  }
  return used;
}

// The first number that cannot be grouped thousands decides for the whole file. Without one,
// "1,234" is a decimal only between semicolons, and "1.234" only elsewhere or if the caller says
// so.
char detect_decimal_mark(const TextFile& file, const CsvLayout& layout,
                         const ReadOptions& options) {
  const char usual = layout.separator == ';' ? ',' : '.';
  const char other = usual == ',' ? '.' : ',';
  if (!contains(layout.body, layout.separator == ',' ? '"' : other)) return usual;

  std::string_view doubtful;
  std::size_t doubtful_column = 0;
  for (std::string_view rest = layout.body; !rest.empty();) {
    CellReader cells(file, take_row(rest, layout.separator), layout.separator);
    while (!cells.done()) {
      const std::string_view cell = cells.next();
      const char mark = contains(cell, usual) ? usual : other;
      if (!contains(cell, mark) || !is_number(cell, mark)) continue;
      if (mark == usual || !may_group_thousands(cell)) return mark;
      if (doubtful.empty()) {
        doubtful = cell;
        doubtful_column = cells.count() - 1;
      }
    }
  }
  if (doubtful.empty()) return usual;
  if (other == '.' && options.separator) return other;
  file.fail(
      doubtful, doubtful_column,
      fmt::format("the '{}' in {} may mark decimals or thousands; {}", other, excerpt(doubtful),
                  other == '.' ? "for decimals set ReadOptions::separator = ';', and for "
                                 "thousands save the file without them"
                               : "save the file with decimal points and no thousands marks"));
}

}  // namespace

CsvLayout detect_layout(const TextFile& file, const ReadOptions& options) {
  std::string_view text = file.text();
  const std::optional<char> stated = take_separator_line(text);
  CsvLayout layout;
  layout.separator = options.separator.value_or(stated.value_or(detect_separator(text)));
  skip_blank_lines(text, layout.separator);
  if (text.empty()) file.fail("is empty");

  CellReader reader(file, text, layout.separator);
  std::vector<std::string_view> first;
  while (!reader.done()) first.push_back(reader.next());
  layout.has_header = options.header ? *options.header : detect_header(file, first);
  layout.body = layout.has_header ? reader.rest() : text;
  layout.cells_per_line = first.size();
  layout.cols = count_used_columns(file, layout, first);
  layout.decimal_mark = detect_decimal_mark(file, layout, options);
  return layout;
}

}  // namespace spillway::files
