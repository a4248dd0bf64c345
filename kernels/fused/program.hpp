// The fused program that both back ends run over one block: a domain of rows x cols cells.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <spillway/types.hpp>
#include <string>
#include <vector>

#include "kernels/types/elements.hpp"
#include "kernels/types/functions.hpp"

namespace spillway::kernels {

/// An instruction's place in its program, and the value that it makes.
using ValueId = std::uint16_t;

enum class Code : std::uint8_t {
  load,          ///< Input `slot`.
  product,       ///< Input `slot` (rows x inner) times the next (inner x cols). See `adjustments`.
  scalar,        ///< Scalar `slot`.
  row_position,  ///< The row in the whole domain, plus scalar `slot`.
  col_position,  ///< The column, likewise.
  map,           ///< `operation` on operands that are all wide or all narrow.
  spread,        ///< A narrow value, repeated along the row.
  reduce_row     ///< `reduction` along a wide value's row. Scalar `slot` is the divisor, if any.
};

struct Instruction {
  Code code = Code::load;
  ElementType type = ElementType::float64;
  bool wide = false;    ///< One value per cell, rather than one per row.
  bool varies = false;  ///< From row to row. Other values are computed once.
  Operation operation = Operation::negate;
  Reduction reduction = Reduction::sum;
  std::uint16_t slot = 0;
  std::array<ValueId, 3> operands{};

  auto operator<=>(const Instruction&) const = default;
};

/// What becomes of a value. The last three take wide ones.
enum class Sink : std::uint8_t {
  store,
  whole,
  per_row,
  per_col,
  /// The best few cells of each stretch of a row, in order, as `min` or `max` says. The next output
  /// has their positions, as `argmin` or `argmax`.
  best
};

struct Output {
  Sink sink = Sink::store;
  Reduction reduction = Reduction::sum;
  ValueId value = 0;
  /// The scalar with the divisor; or, for a position, the two that weigh its row and its column.
  std::uint16_t slot = 0;
  /// Makes it a product with this input, which has a row for each cell of a line that is summed.
  std::optional<std::uint16_t> factor{};

  auto operator<=>(const Output&) const = default;
};

/// It holds no extents and no numbers, so one compiled kernel serves many calls.
struct Program {
  // What one kernel can hold in registers and parameters, and one task in a small budget.
  static constexpr std::size_t max_inputs = 12;
  static constexpr std::size_t max_outputs = 16;
  static constexpr std::size_t max_large_outputs = 6;  ///< Those that are not one number.
  static constexpr std::size_t max_instructions = 256;
  /// The widest row that `reduce_row` can keep in registers.
  static constexpr Index max_row_width = 4096;

  /// Whether a kernel can hold a product's right operand, and a row of its result.
  static constexpr bool is_short_product(Index inner, Index cols) {
    return cols <= 64 && inner <= 128 && (inner + 15) / 16 * ((cols + 15) / 16) <= 20;
  }
  /// Of a row of any other product, it holds this much at a time.
  static constexpr Index tile_row_bytes = 512;
  /// Or so many cells, if it ends in another product.
  static constexpr Index narrow_tile_cols = 64;

  std::vector<Instruction> instructions;
  std::vector<Output> outputs;
  /// Cell-wise work on the left operands of products, by their slots, on a GPU. Each is a list of
  /// loads, scalars, maps and spreads over the operand's own cells, and gives its last value.
  std::map<std::uint16_t, std::vector<Instruction>> adjustments{};
  std::uint16_t input_count = 0;
  std::uint16_t scalar_count = 0;
  /// It has a product that is not short, or an output that only tiles can give: one with a factor,
  /// or the best cells. Only a program with such outputs can have no product, or two.
  bool is_tiled = false;

  auto operator<=>(const Program&) const = default;

  /// If so, the domain must span whole rows of the matrices.
  [[nodiscard]] bool reduces_rows() const;

  /// Whether it has any reduction, whose bits then depend on the order of the cells.
  [[nodiscard]] bool reduces() const;

  [[nodiscard]] bool has_room_for(Sink sink) const;

  /// Whether any result depends on where a block lies in the domain.
  [[nodiscard]] bool uses_positions() const;

  [[nodiscard]] bool ends_in(Sink sink) const;
  [[nodiscard]] bool has_factor(Sink sink) const;
  /// That of its products, and of the outputs that only tiles can give, if it has any.
  [[nodiscard]] std::optional<ElementType> tile_type() const;
  /// Whether tiles will do for a domain with rows so long. It must have a `tile_type`.
  [[nodiscard]] bool can_go_by_tiles(Index cols) const;
  /// For each value, the most reductions of rows that it waits for in turn.
  [[nodiscard]] std::vector<int> phases() const;
  /// Whether it can do with seeing a row's cells a few at a time, and each once.
  [[nodiscard]] bool can_stream_rows() const;
  [[nodiscard]] std::vector<std::size_t> input_cell_bytes() const;

  /// The operations and what closes them, for reports: "multiply, row sum -> column sum".
  [[nodiscard]] std::string describe() const;

  [[nodiscard]] PartKind part_kind(const Output& output) const {
    return {output.reduction, instructions[output.value].type,
            output.factor && output.sink == Sink::per_row && output.reduction == Reduction::sum};
  }
};

}  // namespace spillway::kernels
