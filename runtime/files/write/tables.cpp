// The formats that hold every cell, row by row: CSV and .npy.
#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>

#include "runtime/files/csv/cells.hpp"
#include "runtime/files/npy/header.hpp"
#include "runtime/files/write/band_sink.hpp"

namespace spillway::files {
namespace {

// Any separator that a reader might detect is quoted too.
std::string quote_if_needed(const std::string& name, char separator) {
  const std::string special = std::string("\",;\t\r\n") + separator;
  if (!name.empty() && name.find_first_of(special) == std::string::npos) return name;
  return '"' + with_doubled_quotes(name) + '"';
}

class CsvSink final : public BandSink {
 public:
  CsvSink(const Outgoing& outgoing, const std::vector<std::string>& names, char separator)
      : BandSink(outgoing), separator_(separator) {
    std::string header;
    for (const std::string& name : names) header += quote_if_needed(name, separator) + separator;
    if (!header.empty()) header.back() = '\n';
    output().file().append(header);
  }

 private:
  void put_dense(Index /*first_row*/, Index row_count, const std::byte* cells) override {
    const Index cols = matrix().cols;
    put_text(row_count * cols, task_cells, [&](Index begin, Index end, std::string& text) {
      for (Index i = begin, col = begin % cols; i < end; ++i) {
        append_number(text, matrix().type, cells + i * cell_bytes());
        if (++col == cols) col = 0;
        text += col == 0 ? '\n' : separator_;
      }
    });
  }

  char separator_;
};

class NpySink final : public BandSink {
 public:
  explicit NpySink(const Outgoing& outgoing) : BandSink(outgoing) {
    output().file().append(format_npy_header(outgoing.type, outgoing.rows, outgoing.cols));
  }

 private:
  void put_dense(Index /*first_row*/, Index row_count, const std::byte* cells) override {
    output().file().append(cells,
                           static_cast<std::size_t>(row_count * matrix().cols * cell_bytes()));
  }
};

}  // namespace

std::unique_ptr<Sink> create_csv(const Outgoing& matrix, const WriteOptions& options) {
  const bool is_tsv = to_lower(matrix.path.extension().string()) == ".tsv";
  const char separator = options.separator.value_or(is_tsv ? '\t' : ',');
  check_separator(separator, "write: WriteOptions::separator");
  if (!options.header.empty() && std::ssize(options.header) != matrix.cols) {
    throw ArgumentError{fmt::format("write: WriteOptions::header has {} names for {} columns",
                                    options.header.size(), matrix.cols)};
  }
  if (options.header.empty() && std::min(matrix.rows, matrix.cols) == 0) {
    throw ArgumentError{fmt::format(
        "write: CSV cannot show the shape of a {} x {} matrix; write .npy{}", matrix.rows,
        matrix.cols, matrix.cols > 0 ? " or set WriteOptions::header" : "")};
  }
  return std::make_unique<CsvSink>(matrix, options.header, separator);
}

std::unique_ptr<Sink> create_npy(const Outgoing& matrix) {
  return std::make_unique<NpySink>(matrix);
}

}  // namespace spillway::files
