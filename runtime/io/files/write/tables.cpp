// The formats that hold every cell, row by row: CSV and .npy.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <spillway/errors.hpp>

#include "runtime/io/files/csv/header.hpp"
#include "runtime/io/files/csv/names.hpp"
#include "runtime/io/files/npy/header.hpp"
#include "runtime/io/files/write/band_sink.hpp"

namespace spillway::files {
namespace {

class CsvSink final : public BandSink {
 public:
  CsvSink(const Outgoing& outgoing, const std::vector<std::string>& names, char separator)
      : BandSink(outgoing), separator_(separator), has_header_(!names.empty()) {
    output().file().append(spell_header(names, separator, outgoing.rows > 0));
  }

 private:
  void put_dense(Index first_row, Index row_count, const std::byte* cells) override {
    const Index cols = matrix().cols;
    const bool needs_point = first_row == 0 && may_pass_for_header(row_count, cells);
    put_text(row_count * cols, task_cells, [&](Index begin, Index end, std::string& text) {
      for (Index i = begin, col = begin % cols; i < end; ++i) {
        append_number(text, matrix().type, cells + i * cell_bytes());
        if (i == 0 && needs_point) text += ".0";
        if (++col == cols) col = 0;
        text += col == 0 ? '\n' : separator_;
      }
    });
  }

  /// Whether a reader might take the first row for a header of numbers, judging by the first band.
  [[nodiscard]] bool may_pass_for_header(Index row_count, const std::byte* cells) const {
    if (has_header_ || matrix().rows == 1) return false;
    const std::vector<Index> first = whole_numbers_in(cells);
    if (std::ssize(first) < matrix().cols) return false;
    if (are_run_of_years(first)) return true;
    return count_from(0, first) && kernels::is_real_type(matrix().type) &&
           (row_count == 1 || whole_numbers_in(cells + matrix().cols * cell_bytes()).empty());
  }

  [[nodiscard]] std::vector<Index> whole_numbers_in(const std::byte* row) const {
    std::vector<Index> numbers;
    std::string text;
    for (Index col = 0; col < matrix().cols; ++col, text.clear()) {
      append_number(text, matrix().type, row + col * cell_bytes());
      if (const std::optional<Index> number = whole_number(text)) numbers.push_back(*number);
    }
    return numbers;
  }

  char separator_;
  bool has_header_;
};

class NpySink final : public BandSink {
 public:
  NpySink(const Outgoing& outgoing, std::span<const Index> shape) : BandSink(outgoing) {
    output().file().append(format_npy_header(outgoing.type, shape));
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
  if (!options.labels.empty()) return create_labelled_csv(matrix, options, separator);
  if (options.header.empty() && std::min(matrix.rows, matrix.cols) == 0) {
    throw ArgumentError{fmt::format(
        "write: CSV cannot show the shape of a {} x {} matrix; write .npy{}", matrix.rows,
        matrix.cols, matrix.cols > 0 ? " or set WriteOptions::header" : "")};
  }
  return std::make_unique<CsvSink>(matrix, options.header, separator);
}

std::unique_ptr<Sink> create_npy(const Outgoing& matrix) {
  return std::make_unique<NpySink>(matrix, std::array{matrix.rows, matrix.cols});
}

std::unique_ptr<Sink> open_npy_sink(const std::filesystem::path& path, ElementType type,
                                    std::span<const Index> shape) {
  return std::make_unique<NpySink>(Outgoing{path, type, cells_in(shape), 1, {}}, shape);
}

}  // namespace spillway::files
