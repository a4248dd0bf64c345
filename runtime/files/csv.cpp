#include "runtime/files/csv.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/parallel_for_each.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <limits>
#include <span>
#include <spillway/errors.hpp>
#include <string>
#include <string_view>

#include "runtime/files/csv_cells.hpp"
#include "runtime/files/csv_layout.hpp"
#include "runtime/files/numbers.hpp"
#include "runtime/files/text_file.hpp"

namespace spillway::files {
namespace {

constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;

/// Whole lines that one task parses.
struct Chunk {
  std::string_view text;
  std::size_t first_row = 0;
  std::size_t rows = 0;
  std::exception_ptr error{};
};

void check_separator(char c) {
  const bool is_printable = c >= ' ' && c <= '~';
  const bool is_reserved =
      is_digit(c) || is_letter(c) || c == '.' || c == '+' || c == '-' || c == '"';
  if (c == '\t' || (is_printable && !is_reserved)) return;
  throw ArgumentError{fmt::format(
      "read: ReadOptions::separator is {}; it must be a tab, a space, or punctuation other than a "
      "quote, a point or a sign",
      excerpt(std::string{c}))};
}

template <Element T>
std::string describe_bad_cell(std::string_view cell, Parsed parsed, const CsvLayout& layout) {
  const std::string shown = cell.empty() ? "an empty cell" : excerpt(cell);
  if (parsed == Parsed::missing) {
    return shown + " is a missing value, which an Index cannot hold; read the file as double";
  }
  if (parsed == Parsed::not_an_integer) {
    return shown + " is not an integer; read the file as double";
  }
  if (parsed == Parsed::out_of_range) {
    if constexpr (std::same_as<T, double>) return shown + " is out of range for double";
    return fmt::format("{} is out of range for {}; read the file as double", shown,
                       Real<T> ? "float" : "Index");
  }
  double value = 0;
  if (parse_number(cell, layout.decimal_mark == '.' ? ',' : '.', value) == Parsed::number) {
    return fmt::format(
        "{} is not a number in a file whose decimal mark is '{}'; use one decimal "
        "mark and no thousands marks",
        shown, layout.decimal_mark);
  }
  if (layout.cols == 1 && cell.find_first_of(" \t,;|:") != std::string_view::npos) {
    return shown + " is not a number; if it is several, set ReadOptions::separator";
  }
  return shown + " is not a number; only numbers may follow one optional header line";
}

// Spreadsheets write an empty row this way, and pandas a row of missing values.
bool has_only_separators(std::string_view line, char separator) {
  return std::ranges::all_of(line,
                             [&](char c) { return c == separator || is_padding(c, separator); });
}

template <Element T>
void parse_row(const TextFile& file, const CsvLayout& layout, std::string_view line,
               std::span<T> row) {
  if (has_only_separators(line, layout.separator)) {
    file.fail(line, 0,
              "the line holds only separators; delete it if it is an empty row, or write NA in its "
              "cells if they are missing values");
  }
  CellReader cells(file, line, layout.separator);
  while (!cells.done()) {
    const std::size_t column = cells.count();
    const std::string_view cell = cells.next();
    if (column >= row.size()) continue;
    const Parsed parsed = parse_number(cell, layout.decimal_mark, row[column]);
    if (parsed == Parsed::number) continue;
    if (parsed != Parsed::missing || !Real<T>) {
      file.fail(line, column, describe_bad_cell<T>(cell, parsed, layout));
    }
    row[column] = std::numeric_limits<T>::quiet_NaN();
  }
  if (cells.count() == layout.cells_per_line) return;
  file.fail(line, std::min(cells.count(), layout.cells_per_line),
            fmt::format("the line has {} cell{} and the {} has {}; if {} is not the separator, set "
                        "ReadOptions::separator",
                        cells.count(), cells.count() == 1 ? "" : "s",
                        layout.has_header ? "header" : "first line", layout.cells_per_line,
                        layout.separator == '\t' ? "a tab" : excerpt({&layout.separator, 1})));
}

template <class Visit>
void for_each_row(std::string_view text, char separator, Visit visit) {
  for (auto line = take_row(text, separator); !line.empty(); line = take_row(text, separator)) {
    visit(line);
  }
}

// Numbers hold no line breaks, so any line break is a safe place to cut.
std::vector<Chunk> cut_into_chunks(std::string_view text) {
  std::vector<Chunk> chunks;
  while (!text.empty()) {
    const std::size_t size = std::min(text.find('\n', chunk_bytes), text.size());
    chunks.push_back({.text = text.substr(0, size)});
    text.remove_prefix(size);
  }
  return chunks;
}

// Throws the failure that comes first in the file, however the tasks were scheduled.
template <class Work>
void for_each_chunk(std::vector<Chunk>& chunks, Work work) {
  // Isolation keeps the waiting thread from taking up unrelated tasks, which may block.
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for_each(chunks, [&](Chunk& chunk) {
      try {
        work(chunk);
      } catch (...) {
        chunk.error = std::current_exception();
      }
    });
  });
  for (const Chunk& chunk : chunks) {
    if (chunk.error) std::rethrow_exception(chunk.error);
  }
}

std::size_t number_rows(std::vector<Chunk>& chunks, char separator) {
  for_each_chunk(chunks, [&](Chunk& chunk) {
    std::size_t count = 0;
    for_each_row(chunk.text, separator, [&](std::string_view) { ++count; });
    chunk.rows = count;
  });
  std::size_t rows = 0;
  for (Chunk& chunk : chunks) {
    chunk.first_row = rows;
    rows += chunk.rows;
  }
  return rows;
}

}  // namespace

template <Element T>
Table<T> read_csv(const std::filesystem::path& path, const ReadOptions& options) {
  if (options.separator) check_separator(*options.separator);
  const TextFile file(path);
  const CsvLayout layout = detect_layout(file, options);
  std::vector<Chunk> chunks = cut_into_chunks(layout.body);
  const std::size_t rows = number_rows(chunks, layout.separator);

  // Each cell takes a byte at least. With fewer bytes some line is short: report it, rather than
  // allocate what a wide first line suggests.
  if (rows > (layout.body.size() + 1) / layout.cells_per_line) {
    std::vector<T> row(layout.cols);
    for_each_row(layout.body, layout.separator,
                 [&](std::string_view line) { parse_row<T>(file, layout, line, row); });
  }

  Table<T> table{static_cast<Index>(rows), static_cast<Index>(layout.cols),
                 std::vector<T>(rows * layout.cols)};
  for_each_chunk(chunks, [&](const Chunk& chunk) {
    std::span<T> cells = std::span(table.cells).subspan(chunk.first_row * layout.cols);
    for_each_row(chunk.text, layout.separator, [&](std::string_view line) {
      parse_row(file, layout, line, cells.first(layout.cols));
      cells = cells.subspan(layout.cols);
    });
  });
  return table;
}

template Table<float> read_csv(const std::filesystem::path&, const ReadOptions&);
template Table<double> read_csv(const std::filesystem::path&, const ReadOptions&);
template Table<Index> read_csv(const std::filesystem::path&, const ReadOptions&);

}  // namespace spillway::files
