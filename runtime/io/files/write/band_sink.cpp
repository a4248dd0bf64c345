#include "runtime/io/files/write/band_sink.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>
#include <vector>

#include "device/sizes.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::files {

void BandSink::write_dense(Index row_count, const std::byte* row_major) {
  if (matrix_.stored_entries || row_count < 0 || row_count > matrix_.rows - rows_written_) {
    throw std::logic_error{"the dense band is not part of the matrix being written"};
  }
  if (row_count > 0) put_dense(rows_written_, row_count, row_major);
  rows_written_ += row_count;
}

void BandSink::write_sparse(std::span<const Index> offsets, std::span<const Index> columns,
                            const std::byte* values) {
  const SparseBand band{offsets, columns, values};
  if (!matrix_.stored_entries || offsets.empty() || offsets.front() != 0 ||
      offsets.back() > std::ssize(columns) || band.rows() > matrix_.rows - rows_written_) {
    throw std::logic_error{"the sparse band is not part of the matrix being written"};
  }
  if (band.rows() > 0) put_sparse(rows_written_, band);
  rows_written_ += band.rows();
  entries_written_ += offsets.back();
}

void BandSink::commit() {
  if (rows_written_ != matrix_.rows || entries_written_ != matrix_.stored_entries.value_or(0)) {
    throw std::logic_error{"the bands do not add up to the matrix being written"};
  }
  put_end();
  output_.commit();
}

Index BandSink::slice_rows() const {
  return std::max<Index>(1, slice_cells / std::max<Index>(1, matrix_.cols));
}

void BandSink::put_sparse(Index first_row, const SparseBand& band) {
  const Index size = cell_bytes();
  std::vector<std::byte> cells;
  for (Index first = 0; first < band.rows(); first += slice_rows()) {
    const Index count = std::min(slice_rows(), band.rows() - first);
    cells.assign(static_cast<std::size_t>(count * matrix_.cols * size), std::byte{0});
    for (Index row = 0; row < count; ++row) {
      for (Index i = band.offset(first + row); i < band.offset(first + row + 1); ++i) {
        std::copy_n(band.values + i * size, size,
                    cells.begin() + (row * matrix_.cols + band.column(i)) * size);
      }
    }
    put_dense(first_row + first, count, cells.data());
  }
}

void BandSink::put_text(Index count, Index step,
                        const std::function<void(Index, Index, std::string&)>& format) {
  constexpr Index tasks_per_wave = 64;
  std::vector<std::string> texts;
  for (Index first = 0; first < count; first += tasks_per_wave * step) {
    const Index tasks = std::min(tasks_per_wave, device::ceil_div(count - first, step));
    texts.resize(static_cast<std::size_t>(tasks));
    run_tasks(texts.size(), [&](std::size_t task) {
      // Neighbouring strings share a cache line, which growing one in place would fight over.
      std::string text = std::move(texts[task]);
      text.clear();
      const Index begin = first + static_cast<Index>(task) * step;
      format(begin, std::min(begin + step, count), text);
      texts[task] = std::move(text);
    });
    for (const std::string& text : texts) output_.file().append(text);
  }
}

}  // namespace spillway::files
