// The arguments of the sparse kernels, less the addresses.
//
// A tile is two blocks: its pattern (pattern.hpp), and its values as a dense column. A run is two
// dense columns: keys, which number cells, and values. A negative key marks an entry to leave out.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "kernels/strides.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels::sparse {

/// A rectangle of a matrix.
struct Box {
  Index row = 0, col = 0;
  Index rows = 0, cols = 0;
};

struct TileShape {
  /// `FoldRows` cuts a tile into chunks of this many entries and row ends together.
  static constexpr int chunk_items = 256;

  Box box{};
  Index count = 0;

  /// With fewer entries than rows, a row for each entry is smaller than an offset for each row.
  [[nodiscard]] constexpr bool lists_rows() const { return count < box.rows; }
  [[nodiscard]] constexpr Index row_words() const { return lists_rows() ? count : box.rows + 1; }
  /// Whether it has so few entries that a cell for each of its rows would cost far more than they.
  /// It then has no chunks, and is not for `FoldRows`. One thread may have to take all its entries.
  [[nodiscard]] constexpr bool is_thin() const { return count <= 65536 && 16 * count < box.rows; }
  [[nodiscard]] constexpr Index chunks() const {
    return is_thin() ? 0 : (count + box.rows + chunk_items - 1) / chunk_items;
  }
  [[nodiscard]] constexpr Index pattern_words() const { return count + row_words() + chunks() + 1; }
};

/// `by_row * row + by_col * col + offset`, of a cell's place in its whole matrix.
struct Linear {
  Index by_row = 0, by_col = 0, offset = 0;
};

/// The entries of a tile whose cell, in another matrix, lies in `box`.
struct Window {
  TileShape tile{};
  Index first_row = 0, end_row = 0;  ///< Of the tile. No other has such entries.
  Linear row{}, col{};
  Box box{};
};

/// (pattern, values) -> the keys of a tile's entries.
struct ListTile {
  TileShape tile;
  Linear key;
  Box box;
  bool inside = true;  ///< Keeps the entries inside `box`, else those outside.
  bool drops_zeros = false;
};

/// A dense block -> the keys of its cells that are not zero.
struct ListCells {
  Box box;
  Index matrix_cols = 0;
};

/// A run -> the same, sorted; equal keys keep their order. Keys that number cells row by row come
/// to number them panel by panel, unless `panel_cols` is `cols`. Those left out become `limit`.
struct SortRun {
  Index count = 0;
  Index rows = 0, cols = 0, panel_cols = 0;
  Index limit = 0;  ///< Above every key.
};

/// Sorted keys -> how many are below each bound.
struct SearchKeys {
  Index count = 0;
  std::vector<Index> bounds;
};

/// A run whose equal keys are neighbours -> (each key once, its values added in order, their
/// count).
/// The keys that are left over become `limit`.
struct CombineRun {
  Index count = 0;
  Index limit = 0;
};

/// `float` values -> the same as `double`, or the reverse.
struct ConvertValues {
  Index count = 0;
};

/// Sorted, distinct keys -> a pattern.
struct FillPattern {
  TileShape tile;
  Index first_key = 0, panel_cols = 0;
};

/// (pattern, values) -> the dense block of `window.box`. With no entries it has no inputs.
struct Scatter {
  Window window;
  bool clears = false;
  bool marks = false;  ///< Writes 1 instead of the values.
};

/// (pattern, the dense block of `window.box`) -> the block's cell for each entry in the window.
struct PickCells {
  Window window;
};

/// (pattern, another tile's pattern, its values) -> the same from a tile, whose box is the
/// window's.
struct PickEntries {
  Window window;
  Index other_count = 0;
  bool clears = false;
  bool marks = false;
};

/// (pattern, left, right) -> adds to each entry in the window the dot product of a row of each.
/// `left` has a row for each row of the box, and `right` one for each column. The entries have the
/// running type.
struct AddDots {
  Window window;
  Index length = 0;
  bool clears = false;
};

/// What a fold writes. It runs in the running type, or for `scaled` in that form.
enum class Totals : std::uint8_t {
  cells,    ///< Of the values' type.
  doubles,  ///< For sums of `float` that are not complete.
  scaled    ///< For products of `double`: the partial results of a dense `prod`.
};

/// (pattern, values, perhaps a dense block with a row for each column) -> `width` cells for each
/// row: the reduction of its values, or of their products with the dense block's cells.
struct FoldRows {
  TileShape tile;
  Reduction reduction = Reduction::sum;  ///< Or prod, min or max.
  std::uint64_t identity = 0;            ///< In the running type.
  Index width = 1;
  bool multiplies = false;
  Totals totals = Totals::cells;

  /// Two running values for each chunk and column.
  [[nodiscard]] constexpr std::size_t scratch_bytes() const {
    return 2 * tile.chunks() * width * (totals == Totals::scaled ? 16 : 8);
  }
};

/// Folds a tile's rows into those of a dense block, from its row `first_row` on. Its inputs are
/// those of `FoldRows`, and then one thread takes each row; or else they are that kernel's result.
struct FoldInto {
  FoldRows rows;
  bool from_result = false;
  Index first_row = 0;
  Index cleared_rows = 0;  ///< So many are first filled with the identity.
};

/// (left pattern, right pattern) -> (the running count of products by left entry, their total).
struct CountProducts {
  TileShape left, right;
};

/// (left pattern and values, right pattern and values, running counts) -> a run of some products.
struct ListProducts {
  TileShape left, right;
  Index first = 0, count = 0;
  Index matrix_cols = 0;
};

struct Problem {
  using Kind = std::variant<ListTile, ListCells, SortRun, SearchKeys, CombineRun, ConvertValues,
                            FillPattern, Scatter, PickCells, PickEntries, AddDots, FoldRows,
                            FoldInto, CountProducts, ListProducts>;

  ElementType type = ElementType::float64;  ///< Of the values.
  Kind kind;
};

}  // namespace spillway::kernels::sparse
