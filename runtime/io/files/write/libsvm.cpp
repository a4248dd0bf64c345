#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>
#include <vector>

#include "runtime/io/files/write/band_sink.hpp"

namespace spillway::files {
namespace {

class LibsvmSink final : public BandSink {
 public:
  explicit LibsvmSink(const Outgoing& outgoing)
      : BandSink(outgoing), features_(outgoing.cols - 1), is_width_shown_(features_ == 0) {}

 private:
  void put_dense(Index first_row, Index row_count, const std::byte* cells) override {
    std::vector<Index> offsets;
    std::vector<Index> columns;
    std::vector<std::byte> values;
    for (Index first = 0; first < row_count; first += slice_rows()) {
      offsets.assign(1, 0);
      columns.clear();
      values.clear();
      for (Index rows = std::min(slice_rows(), row_count - first); rows > 0; --rows) {
        for (Index col = 0; col <= features_; ++col, cells += cell_bytes()) {
          if (is_plain_zero(matrix().type, cells)) continue;
          columns.push_back(col);
          values.insert(values.end(), cells, cells + cell_bytes());
        }
        offsets.push_back(std::ssize(columns));
      }
      put_sparse(first_row + first, {offsets, columns, values.data()});
    }
  }

  void put_sparse(Index first_row, const SparseBand& band) override {
    const auto columns = band.columns.first(static_cast<std::size_t>(band.offsets.back()));
    is_width_shown_ = is_width_shown_ || std::ranges::find(columns, features_ - 1) != columns.end();
    const Index row_cells = band.offsets.back() / band.rows() + 1;
    const Index step = std::max<Index>(1, task_cells / row_cells);
    put_text(band.rows(), step, [&](Index begin, Index end, std::string& text) {
      for (Index row = begin; row < end; ++row) {
        append_row(text, band, row);
        // Readers take the width from the largest index, so the last feature must appear once.
        if (!is_width_shown_ && first_row + row + 1 == matrix().rows) {
          text += fmt::format(" {}:0", features_);
        }
        text += '\n';
      }
    });
  }

  void append_row(std::string& text, const SparseBand& band, Index row) const {
    const Index begin = band.offset(row);
    Index end = band.offset(row + 1);
    if (end > begin && band.column(end - 1) == features_) {
      --end;
      append_number(text, matrix().type, band.values + end * cell_bytes());
    } else {
      text += '0';
    }
    for (Index i = begin; i < end; ++i) {
      text += ' ';
      append_index(text, band.column(i) + 1);
      text += ':';
      append_number(text, matrix().type, band.values + i * cell_bytes());
    }
  }

  Index features_;
  bool is_width_shown_;
};

}  // namespace

std::unique_ptr<Sink> create_libsvm(const Outgoing& matrix) {
  if (matrix.cols < 1 || matrix.cols >= max_extent) {
    throw ArgumentError{
        fmt::format("write: libsvm takes 1 to {} columns, of which the last is the label, and the "
                    "matrix has {}",
                    max_extent - 1, matrix.cols)};
  }
  return std::make_unique<LibsvmSink>(matrix);
}

}  // namespace spillway::files
