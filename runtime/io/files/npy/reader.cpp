#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "device/sizes.hpp"
#include "runtime/io/files/conversion.hpp"
#include "runtime/io/files/formats.hpp"
#include "runtime/io/files/npy/header.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::files {
namespace {

/// A rectangle in the file's own order: its lines are rows, or columns in Fortran order.
struct Tile {
  Index line, lines;
  Index cell, cells;
};

class NpySource final : public ArraySource {
 public:
  NpySource(File file, NpyHeader header, ElementType type)
      : file_(std::move(file)),
        header_(std::move(header)),
        type_(type),
        convert_(header_.type.cells, type),
        rows_(header_.shape.empty() ? 1 : header_.shape[0]),
        cols_(header_.shape.empty() ? 1 : cells_in(std::span(header_.shape).subspan(1))) {}

  [[nodiscard]] const std::vector<Index>& shape() const override { return header_.shape; }
  [[nodiscard]] bool is_fortran_order() const override { return header_.is_fortran_order; }

  void fold(Index rows, Index cols) override {
    if (rows * cols != header_.cells()) throw std::logic_error{"the array has other cells"};
    rows_ = rows;
    cols_ = cols;
  }

  [[nodiscard]] ElementType type() const override { return type_; }
  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] Index cols() const override { return cols_; }
  [[nodiscard]] bool reads_whole_rows() const override { return false; }

  void read(Index row_begin, Index row_end, Index col_begin, Index col_end,
            std::byte* to) override {
    if (row_begin < 0 || row_end > rows() || col_begin < 0 || col_end > cols()) {
      throw std::logic_error{"the rectangle is not within the array"};
    }
    if (row_begin >= row_end || col_begin >= col_end) return;
    Tile all{row_begin, row_end - row_begin, col_begin, col_end - col_begin};
    auto cell_step = static_cast<Index>(size_of(type_));
    Index line_step = all.cells * cell_step;
    if (header_.is_fortran_order) {
      all = {all.cell, all.cells, all.line, all.lines};
      std::swap(cell_step, line_step);
    }

    // A tile that is transposed takes enough lines to fill the cache lines that it writes.
    constexpr Index tile_cells = 32768;
    const Index fewest_lines = header_.is_fortran_order ? std::min<Index>(all.lines, 16) : 1;
    const Index cells = std::min(all.cells, tile_cells / fewest_lines);
    const Index lines = tile_cells / cells;
    const Index across = device::ceil_div(all.cells, cells);
    const Index count = across * device::ceil_div(all.lines, lines);
    run_tasks(static_cast<std::size_t>(count), [&](std::size_t task) {
      const Index line = static_cast<Index>(task) / across * lines;
      const Index cell = static_cast<Index>(task) % across * cells;
      read_tile({all.line + line, std::min(lines, all.lines - line), all.cell + cell,
                 std::min(cells, all.cells - cell)},
                to + line * line_step + cell * cell_step, line_step, cell_step);
    });
  }

 private:
  void read_tile(const Tile& tile, std::byte* to, Index line_step, Index cell_step) const {
    const Index length = header_.is_fortran_order ? rows() : cols();
    const auto size = static_cast<Index>(size_of(header_.type.cells));
    // Reading over a short gap between lines costs less than a call for each.
    constexpr Index longest_gap_bytes = 1024;
    const bool spans_gaps = (length - tile.cells) * size <= longest_gap_bytes;
    const Index lines_per_call =
        spans_gaps ? std::clamp<Index>((Index{256} << 10U) / (length * size), 1, tile.lines) : 1;

    std::vector<std::byte> stored;
    for (Index first = 0; first < tile.lines; first += lines_per_call) {
      const Index lines = std::min(lines_per_call, tile.lines - first);
      stored.resize(static_cast<std::size_t>(((lines - 1) * length + tile.cells) * size));
      const Index start = ((tile.line + first) * length + tile.cell) * size;
      file_.read(header_.body + static_cast<Offset>(start), stored.size(), stored.data());
      if (header_.type.is_swapped) {
        for (auto at = stored.begin(); at != stored.end(); at += size) std::reverse(at, at + size);
      }
      // A call for each line of a column would cost more than its cell.
      const Index joined = tile.cells == length && line_step == length * cell_step ? lines : 1;
      for (Index i = 0; i < lines; i += joined) {
        const std::byte* const from = stored.data() + i * length * size;
        const Misfit misfit =
            convert_(from, joined * tile.cells, to + (first + i) * line_step, cell_step);
        if (misfit.parsed == Parsed::number) continue;
        refuse(misfit.parsed, from + misfit.position * size,
               (tile.line + first + i) * length + tile.cell + misfit.position);
      }
    }
  }

  /// `number` counts the cells before it in the file.
  [[noreturn]] void refuse(Parsed parsed, const std::byte* cell, Index number) const {
    std::vector<Index> place = header_.shape;
    if (place.size() == 1) place.push_back(1);
    for (std::size_t i = 0; i < place.size(); ++i) {
      Index& position = place[header_.is_fortran_order ? i : place.size() - 1 - i];
      number /= std::exchange(position, number % position);
    }
    std::string shown;
    append_number(shown, header_.type.cells, cell);
    file_.fail(fmt::format("cell [{}]: {}", fmt::join(place, ", "),
                           describe_failure(shown, parsed, type_)));
  }

  File file_;
  NpyHeader header_;
  ElementType type_;
  Conversion convert_;
  Index rows_, cols_;
};

}  // namespace

std::unique_ptr<DenseSource> open_npy(File file, const NpyHeader& header,
                                      std::optional<ElementType> type) {
  if (header.type.is_opaque && type != ElementType::bfloat16) {
    file.fail(
        "holds cells of two bytes with no type (\"V2\"); if they are bfloat16, read them as that");
  }
  return std::make_unique<NpySource>(std::move(file), header, type.value_or(header.type.cells));
}

}  // namespace spillway::files
