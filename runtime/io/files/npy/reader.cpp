#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <utility>

#include "device/sizes.hpp"
#include "kernels/types/dispatch.hpp"
#include "runtime/io/files/formats.hpp"
#include "runtime/io/files/npy/header.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::files {
namespace {

enum class Half : std::uint16_t {};
enum class Bool : std::uint8_t {};

float widen(Half half) {
  const auto bits = static_cast<unsigned>(half);
  const auto exponent = static_cast<int>(bits >> 10U & 31U);
  const auto fraction = static_cast<float>(bits & 1023U);
  using Limits = std::numeric_limits<float>;
  float size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? Limits::infinity() : Limits::quiet_NaN();
  return bits >> 15U != 0 ? -size : size;
}

int widen(Bool value) { return value == Bool{0} ? 0 : 1; }
auto widen(auto value) { return value; }

template <class To, class From>
Parsed judge(From value) {
  if constexpr (Real<From> && !Real<To>) {
    if (value != std::trunc(value)) return Parsed::not_an_integer;
    if (value < -0x1p63 || value >= 0x1p63) return Parsed::out_of_range;
  } else if constexpr (Real<From> && sizeof(To) < sizeof(From)) {
    if (std::isinf(static_cast<To>(value)) && !std::isinf(value)) return Parsed::out_of_range;
  } else if constexpr (!Real<To>) {
    if (!std::in_range<To>(value)) return Parsed::out_of_range;
  }
  return Parsed::number;
}

/// The first cell of a run that the wanted type cannot hold, if `parsed` says there is one.
struct Misfit {
  Parsed parsed = Parsed::number;
  Index position = 0;
  double value = 0;
};

using Convert = Misfit (*)(const std::byte* from, Index count, std::byte* to, Index step_bytes);

template <class From, class To>
Misfit convert(const std::byte* from, Index count, std::byte* to, Index step_bytes) {
  for (Index i = 0; i < count; ++i, from += sizeof(From)) {
    From stored{};
    std::memcpy(&stored, from, sizeof stored);
    const auto value = widen(stored);
    const Parsed parsed = judge<To>(value);
    if (parsed != Parsed::number) return {parsed, i, static_cast<double>(value)};
    const auto cell = static_cast<To>(+value);
    std::memcpy(to + i * step_bytes, &cell, sizeof cell);
  }
  return {};
}

Convert choose_conversion(NpyType from, ElementType to) {
  return kernels::with_type(to, [&]<class T>(T) -> Convert {
    const auto by_size = [&](const std::array<Convert, 4>& choices) {
      return choices.at(static_cast<std::size_t>(std::countr_zero(from.size_bytes)));
    };
    if (from.kind == 'b') return convert<Bool, T>;
    if (from.kind == 'f') {
      return by_size({nullptr, convert<Half, T>, convert<float, T>, convert<double, T>});
    }
    if (from.kind == 'i') {
      return by_size({convert<std::int8_t, T>, convert<std::int16_t, T>, convert<std::int32_t, T>,
                      convert<std::int64_t, T>});
    }
    return by_size({convert<std::uint8_t, T>, convert<std::uint16_t, T>, convert<std::uint32_t, T>,
                    convert<std::uint64_t, T>});
  });
}

/// A rectangle in the file's own order: its lines are rows, or columns in Fortran order.
struct Tile {
  Index line, lines;
  Index cell, cells;
};

class NpySource final : public DenseSource {
 public:
  NpySource(File file, NpyHeader header, ElementType type)
      : file_(std::move(file)),
        header_(std::move(header)),
        type_(type),
        convert_(choose_conversion(header_.type, type)) {}

  [[nodiscard]] Index rows() const override { return header_.rows(); }
  [[nodiscard]] Index cols() const override { return header_.cols(); }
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
    const auto size = static_cast<Index>(header_.type.size_bytes);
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
      for (Index i = 0; i < lines; ++i) {
        const Misfit misfit = convert_(stored.data() + i * length * size, tile.cells,
                                       to + (first + i) * line_step, cell_step);
        if (misfit.parsed != Parsed::number) refuse(misfit, tile.line + first + i, tile.cell);
      }
    }
  }

  [[noreturn]] void refuse(const Misfit& misfit, Index line, Index first_cell) const {
    Index row = line;
    Index col = first_cell + misfit.position;
    if (header_.is_fortran_order) std::swap(row, col);
    file_.fail(
        fmt::format("cell [{}, {}]: {}", row, col,
                    describe_failure(fmt::format("{}", misfit.value), misfit.parsed, type_)));
  }

  File file_;
  NpyHeader header_;
  ElementType type_;
  Convert convert_;
};

}  // namespace

std::unique_ptr<DenseSource> open_npy(File file, const NpyHeader& header, ElementType type) {
  return std::make_unique<NpySource>(std::move(file), header, type);
}

}  // namespace spillway::files
