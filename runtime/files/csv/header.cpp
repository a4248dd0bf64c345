#include "runtime/files/csv/header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace spillway::files {
namespace {

bool is_value(const Cell& cell) {
  return classify(cell.text, '.') != Parsed::not_a_number ||
         classify(cell.text, ',') != Parsed::not_a_number;
}

bool is_empty(const Cell& cell) { return cell.text.empty(); }

// "x1" and "(cm)" are names. "12%", "$5", "1.2.3", "?" and "#DIV/0!" are more likely bad data.
bool is_name(const Cell& cell) {
  const std::string_view text = cell.text;
  if (text.starts_with('#') && (text.ends_with('!') || text.ends_with('?'))) return false;
  for (const char c : text) {
    if (is_letter(c) || is_digit(c)) return is_letter(c);
  }
  return std::ranges::any_of(text, [](unsigned char c) { return c > 0x7F; });
}

bool are_names(const std::vector<Cell>& cells) {
  const auto is_filled_value = [](const Cell& cell) { return !is_empty(cell) && is_value(cell); };
  return std::ranges::none_of(cells, is_filled_value) && std::ranges::any_of(cells, is_name);
}

// A spreadsheet pads a title, and the empty rows under it, to the table's width.
bool may_be_title(const std::vector<Cell>& cells, std::size_t width) {
  if (std::ranges::all_of(cells, is_empty)) return width > 1;
  if (is_value(cells.front())) return false;
  return cells.size() != width || std::all_of(cells.begin() + 1, cells.end(), is_empty);
}

}  // namespace

std::vector<Cell> split_cells(std::string_view record, char separator) {
  std::vector<Cell> cells;
  for (CellReader reader(record, separator); !reader.done();) cells.push_back(reader.next());
  return cells;
}

std::size_t count_titles(const CsvSample& sample) {
  const std::span records =
      std::span(sample.records()).first(std::min(sample.records().size(), voting_records));
  // Only records with a number vote on the width, since the titles may outnumber them.
  std::vector<std::size_t> widths;
  std::vector<std::vector<Cell>> rows;
  for (const std::string_view record : records) {
    const std::vector<Cell>& cells = rows.emplace_back(split_cells(record, sample.separator()));
    if (!are_names(cells) && !std::ranges::all_of(cells, is_empty)) widths.push_back(cells.size());
  }
  const std::size_t width = commonest(widths);

  std::size_t titles = 0;
  while (titles < rows.size() && may_be_title(rows[titles], width)) ++titles;
  if (titles == rows.size() || titles == 0) return 0;
  // Above one column, its name looks like another title.
  if (width == 1 && rows[titles - 1].size() == 1) --titles;
  if (titles == 0 || (width > 1 && are_names(rows[titles]))) return titles;

  // Otherwise titles must be marked or set apart: "y" above "1,5" may name a column of decimals,
  // and "x" under "y" may be a bad cell.
  const auto touches_next = [&](std::size_t i) {
    return i + 1 == records.size() ||
           records[i].data() + records[i].size() == records[i + 1].data();
  };
  const bool follows_gap = !touches_next(titles - 1) && touches_next(titles);
  const bool follows_empty_row = std::ranges::all_of(rows[titles - 1], is_empty);
  const bool has_text = std::ranges::any_of(rows.front(), is_name);
  if (has_text && (follows_gap || follows_empty_row)) return titles;
  const auto is_comment = [](std::string_view record) { return record.starts_with("# "); };
  return std::ranges::all_of(records.first(titles), is_comment) ? titles : 0;
}

bool detect_header(const CsvSample& sample, const std::vector<Cell>& cells,
                   const std::vector<std::size_t>& columns) {
  const auto text = std::ranges::find_if_not(columns, [&](auto i) { return is_value(cells[i]); });
  if (text == columns.end()) return false;
  std::vector<Cell> picked;
  picked.reserve(columns.size());
  for (const std::size_t column : columns) picked.push_back(cells[column]);
  if (are_names(picked)) return true;
  sample.passage().fail(
      cells[*text].text.data(), *text,
      fmt::format("{} is not a number, yet the line does not look like a header; if it is one, set "
                  "ReadOptions::header = true; if it is a title, set ReadOptions::skip_rows; {}",
                  excerpt(cells[*text].text),
                  cells.size() == 1 ? "if it holds several cells, set ReadOptions::separator"
                                    : "to leave out a column of text, set ReadOptions::columns"));
}

}  // namespace spillway::files
