#include "runtime/files/csv/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <string>
#include <variant>

#include "runtime/files/csv/header.hpp"
#include "runtime/files/csv/sample.hpp"

namespace spillway::files {
namespace {

using Records = std::span<const std::string_view>;

bool is_named(const CsvColumn& column) { return std::holds_alternative<std::string>(column); }

std::size_t find_column(const Passage& passage, const std::vector<Cell>& first,
                        const CsvColumn& column) {
  const char* const line = first.front().text.data();
  if (!is_named(column)) {
    const auto number = static_cast<std::size_t>(std::get<Index>(column));
    if (number < first.size()) return number;
    passage.fail(line, first.size(),
                 fmt::format("ReadOptions::columns holds {}, but the line's cells are 0 to {}",
                             number, first.size() - 1));
  }
  const auto& name = std::get<std::string>(column);
  const std::string in_quotes = with_doubled_quotes(name);
  const auto matches = [&](const Cell& cell) {
    return cell.text == name || cell.text == in_quotes;
  };
  const auto count = std::ranges::count_if(first, matches);
  if (count == 1) return std::ranges::find_if(first, matches) - first.begin();
  std::string names;
  for (std::size_t i = 0; i < std::min<std::size_t>(first.size(), 12); ++i) {
    names += (i == 0 ? "" : ", ") + excerpt(first[i].text);
  }
  passage.fail(line, 0,
               fmt::format("ReadOptions::columns holds {}, which names {} columns of the header "
                           "({}{})",
                           excerpt(name), count, names, first.size() > 12 ? ", ..." : ""));
}

std::vector<std::size_t> pick_columns(const Passage& passage, const std::vector<Cell>& first,
                                      const std::vector<CsvColumn>& wanted) {
  std::vector<std::size_t> columns(wanted.empty() ? first.size() : wanted.size());
  std::iota(columns.begin(), columns.end(), std::size_t{0});
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    columns[i] = find_column(passage, first, wanted[i]);
  }
  return columns;
}

// The columns up to the last that has a name or a value. Spreadsheets and print loops leave
// separators at the end of every line.
std::size_t count_used_columns(Records records, char separator, std::size_t width) {
  std::size_t used = 0;
  for (const std::string_view record : records) {
    CellReader cells(record, separator);
    for (std::size_t count = 1; !cells.done() && count <= width; ++count) {
      if (!cells.next().text.empty()) used = std::max(used, count);
    }
    if (used == width) break;
  }
  return used;
}

// The first number that cannot be grouped thousands decides for the whole file. Without one,
// "1,234" is a decimal only between semicolons, and "1.234" only elsewhere or if the caller states
// the separator.
char detect_decimal_mark(const Passage& passage, Records body, const CsvLayout& layout,
                         const ReadOptions& options) {
  const char usual = layout.separator == ';' ? ',' : '.';
  const char other = usual == ',' ? '.' : ',';
  std::string_view doubtful;
  std::size_t doubtful_column = 0;
  for (const std::string_view record : body) {
    CellReader cells(record, layout.separator);
    for (std::size_t column = 0; !cells.done() && column < layout.targets.size(); ++column) {
      const std::string_view cell = cells.next().text;
      const std::size_t at = cell.find_first_of(".,");
      if (layout.targets[column] < 0 || at == std::string_view::npos) continue;
      if (classify(cell, cell[at]) == Parsed::not_a_number) continue;
      if (cell[at] == usual || !may_group_thousands(cell)) return cell[at];
      if (doubtful.empty()) {
        doubtful = cell;
        doubtful_column = column;
      }
    }
  }
  if (doubtful.empty()) return usual;
  if (other == '.' && options.separator) return other;
  passage.fail(doubtful.data(), doubtful_column,
               fmt::format("the '{0}' in {1} may mark decimals or thousands; for decimals set "
                           "ReadOptions::decimal_mark = '{0}', and for thousands save the file "
                           "without them",
                           other, excerpt(doubtful)));
}

}  // namespace

CsvLayout detect_layout(const TextFile& file, const ReadOptions& options) {
  const CsvSample sample(file, options);
  const Passage& passage = sample.passage();
  const Records table = Records(sample.records()).subspan(count_titles(sample));
  const std::string_view top = table.front();
  CsvLayout layout{.separator = sample.separator(), .skip_empty_rows = options.skip_empty_rows};

  const std::vector<Cell> first = split_cells(top, layout.separator);
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i].quoting != Quoting::sound) passage.fail(top.data(), i, describe(first[i].quoting));
  }
  std::vector<std::size_t> columns = pick_columns(passage, first, options.columns);
  layout.has_header = options.header ? *options.header
                                     : std::ranges::any_of(options.columns, is_named) ||
                                           detect_header(sample, first, columns);
  layout.body = passage.offset_of(top.data() + (layout.has_header ? top.size() : 0));

  if (options.columns.empty()) {
    columns.resize(count_used_columns(table, layout.separator, first.size()));
    if (columns.size() < first.size() && (!layout.has_header || columns.empty())) {
      passage.fail(top.data(), columns.size(),
                   "the column is empty in the first rows; say whether to read it with "
                   "ReadOptions::columns, or write NA if these are missing values");
    }
  }
  layout.targets.assign(first.size(),
                        options.columns.empty() ? CsvLayout::must_be_empty : CsvLayout::left_out);
  for (const std::size_t column : columns) {
    if (layout.targets[column] >= 0) {
      passage.fail(top.data(), column, "ReadOptions::columns picks the column twice");
    }
    layout.targets[column] = layout.cols++;
  }
  layout.decimal_mark =
      options.decimal_mark
          ? *options.decimal_mark
          : detect_decimal_mark(passage, table.subspan(layout.has_header ? 1 : 0), layout, options);
  return layout;
}

}  // namespace spillway::files
