#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <spillway/errors.hpp>
#include <vector>

#include "runtime/io/files/write/band_sink.hpp"

namespace spillway::files {
namespace {

/// The last is SciPy's, whose "integer" has 63 bits.
std::string_view field_of(ElementType type) {
  if (kernels::is_real_type(type)) return "real";
  return type == ElementType::uint64 ? "unsigned-integer" : "integer";
}

/// Writes a sparse matrix as coordinates, and a dense one as an array. An array is column-major,
/// so its rows wait in a scratch file, in slices that are each transposed.
class MarketSink final : public BandSink {
 public:
  explicit MarketSink(const Outgoing& outgoing) : BandSink(outgoing) {
    const std::optional<Index> entries = outgoing.stored_entries;
    output().file().append(fmt::format("%%MatrixMarket matrix {} {} general\n{} {}{}\n",
                                       entries ? "coordinate" : "array", field_of(outgoing.type),
                                       outgoing.rows, outgoing.cols,
                                       entries ? fmt::format(" {}", *entries) : ""));
    if (!entries) slices_ = File::scratch(output().folder(), outgoing.path.string());
  }

 private:
  void put_sparse(Index first_row, const SparseBand& band) override {
    put_text(band.offsets.back(), task_cells, [&](Index begin, Index end, std::string& text) {
      Index row = std::ranges::upper_bound(band.offsets, begin) - band.offsets.begin() - 1;
      for (Index i = begin; i < end; ++i) {
        while (band.offset(row + 1) <= i) ++row;
        append_index(text, first_row + row + 1);
        text += ' ';
        append_index(text, band.column(i) + 1);
        text += ' ';
        append_number(text, matrix().type, band.values + i * cell_bytes());
        text += '\n';
      }
    });
  }

  void put_dense(Index first_row, Index row_count, const std::byte* cells) override {
    const Index cols = matrix().cols;
    const Index size = cell_bytes();
    for (Index first = 0; first < row_count; first += slice_rows()) {
      const Index rows = std::min(slice_rows(), row_count - first);
      std::byte* const slice = room_for(rows * cols);
      for (Index col = 0; col < cols; ++col) {
        for (Index row = 0; row < rows; ++row) {
          std::copy_n(cells + ((first + row) * cols + col) * size, size,
                      slice + (col * rows + row) * size);
        }
      }
      slices_->append(slice, buffer_.size());
      slice_starts_.push_back(first_row + first + rows);
    }
  }

  void put_end() override {
    if (!slices_ || matrix().rows == 0) return;
    const Index group = std::max<Index>(1, slice_cells / matrix().rows);
    for (Index col = 0; col < matrix().cols; col += group) {
      if (group == 1) {
        put_long_column(col);
      } else {
        put_short_columns(col, std::min(group, matrix().cols - col));
      }
    }
  }

  void put_long_column(Index col) {
    for (std::size_t slice = 0; slice + 1 < slice_starts_.size(); ++slice) {
      put_values(load(slice, col, 1), rows_of(slice));
    }
  }

  // Taking many columns at once keeps the reads long.
  void put_short_columns(Index first_col, Index cols) {
    const Index size = cell_bytes();
    std::vector<std::byte> columns(static_cast<std::size_t>(cols * matrix().rows * size));
    for (std::size_t slice = 0; slice + 1 < slice_starts_.size(); ++slice) {
      const std::byte* const cells = load(slice, first_col, cols);
      const Index run_bytes = rows_of(slice) * size;
      for (Index col = 0; col < cols; ++col) {
        std::copy_n(cells + col * run_bytes, run_bytes,
                    columns.begin() + (col * matrix().rows + slice_starts_[slice]) * size);
      }
    }
    put_values(columns.data(), cols * matrix().rows);
  }

  void put_values(const std::byte* values, Index count) {
    put_text(count, task_cells, [&](Index begin, Index end, std::string& text) {
      for (Index i = begin; i < end; ++i) {
        append_number(text, matrix().type, values + i * cell_bytes());
        text += '\n';
      }
    });
  }

  [[nodiscard]] Index rows_of(std::size_t slice) const {
    return slice_starts_[slice + 1] - slice_starts_[slice];
  }

  const std::byte* load(std::size_t slice, Index first_col, Index cols) {
    const Index first = slice_starts_[slice] * matrix().cols + first_col * rows_of(slice);
    std::byte* const cells = room_for(cols * rows_of(slice));
    slices_->read(static_cast<Offset>(first * cell_bytes()), buffer_.size(), cells);
    return cells;
  }

  std::byte* room_for(Index cells) {
    buffer_.resize(static_cast<std::size_t>(cells * cell_bytes()));
    return buffer_.data();
  }

  std::optional<File> slices_;
  std::vector<Index> slice_starts_{0};  // Each slice's first row, and then the row after the last.
  std::vector<std::byte> buffer_;
};

}  // namespace

std::unique_ptr<Sink> create_matrix_market(const Outgoing& matrix) {
  if (std::max(matrix.rows, matrix.cols) > max_extent) {
    throw ArgumentError{
        fmt::format("write: Matrix Market is limited to {} rows and columns, and "
                    "the matrix is {} x {}",
                    max_extent, matrix.rows, matrix.cols)};
  }
  return std::make_unique<MarketSink>(matrix);
}

}  // namespace spillway::files
