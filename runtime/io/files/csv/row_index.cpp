#include "runtime/io/files/csv/row_index.hpp"

#include <cstdint>
#include <string_view>

#include "runtime/io/files/parallel.hpp"

namespace spillway::files {
namespace {

/// The records that start in a chunk, under one assumption about its first line.
struct Reading {
  Offset first_record = 0;
  std::uint32_t rows = 0;
  std::uint32_t empty_rows_at_end = 0;
  std::uint64_t ends_in_quotes = 0;  // As wide as it takes to leave no padding in a message.

  void append(const Reading& more) {
    rows += more.rows;
    empty_rows_at_end = more.empty_rows_at_end + (more.is_empty() ? empty_rows_at_end : 0);
    ends_in_quotes = more.ends_in_quotes;
  }

  [[nodiscard]] bool is_empty() const { return empty_rows_at_end == rows; }
};

/// Only the chunks before it can tell whether a chunk begins within a quoted cell.
struct Readings {
  Reading outside_quotes;
  Reading inside_quotes;
};

struct Walk {
  std::string_view rest;
  Reading reading;

  void step(const CsvLayout& layout) {
    const LineKind kind = layout.kind_of_first(rest);
    const bool is_empty = kind == LineKind::empty_row;
    reading.append({.rows = is_empty || kind == LineKind::row ? 1U : 0U,
                    .empty_rows_at_end = is_empty ? 1U : 0U,
                    .ends_in_quotes = layout.skip(rest, kind) ? 0U : 1U});
  }
};

Readings read_both_ways(const Passage& passage, const CsvLayout& layout) {
  Walk outside{passage.text(), {}};
  Walk inside = outside;
  inside.reading.ends_in_quotes = skip_record(inside.rest, layout.separator, true) ? 0 : 1;
  outside.reading.first_record = passage.offset_of(outside.rest.data());
  inside.reading.first_record = passage.offset_of(inside.rest.data());

  if (passage.text().find('"') == std::string_view::npos) {
    if (const std::optional<Index> rows =
            count_plain_lines(passage.text(), layout.separator, '#')) {
      outside.reading.rows = static_cast<std::uint32_t>(*rows);
      return {outside.reading, inside.reading};
    }
  }

  // The two nearly always meet at a record within a line or two, and agree from there on.
  while (outside.rest.size() != inside.rest.size()) {
    (outside.rest.size() > inside.rest.size() ? outside : inside).step(layout);
  }
  if (!outside.rest.empty()) {
    Walk both{outside.rest, {}};
    while (!both.rest.empty()) both.step(layout);
    outside.reading.append(both.reading);
    inside.reading.append(both.reading);
  }
  return {outside.reading, inside.reading};
}

}  // namespace

std::vector<Landmark> index_rows(const TextFile& file, const CsvLayout& layout,
                                 const Share& share) {
  const std::vector<Readings> all = gather_items(share, [&] {
    const Chunks chunks(file, layout.body, share);
    std::vector<Readings> own(chunks.size());
    run_tasks(own.size(), [&](std::size_t i) { own[i] = read_both_ways(chunks.load(i), layout); });
    return own;
  });

  std::vector<Landmark> landmarks;
  Index rows = 0;
  Index filled_rows = 0;  // Up to the last that is not empty.
  bool in_quotes = false;
  for (const Readings& chunk : all) {
    const Reading& reading = in_quotes ? chunk.inside_quotes : chunk.outside_quotes;
    if (reading.rows > 0) landmarks.push_back({reading.first_record, rows});
    rows += reading.rows;
    if (!reading.is_empty()) filled_rows = rows - reading.empty_rows_at_end;
    in_quotes = reading.ends_in_quotes != 0;
  }
  // Spreadsheets leave empty rows below a table.
  Landmark end{file.end(), layout.skip_empty_rows ? rows : filled_rows};
  for (; !landmarks.empty() && landmarks.back().row >= end.row; landmarks.pop_back()) {
    end.offset = landmarks.back().offset;
  }
  landmarks.push_back(end);
  return landmarks;
}

}  // namespace spillway::files
