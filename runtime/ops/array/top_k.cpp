// Each block gives the k best of its part of each line, and the same kernel then takes the best of
// those. The result is exact, so how they are grouped may follow the number of devices. A k that is
// too large for the kernel goes by a sort.
#include "runtime/ops/array/top_k.hpp"

#include <algorithm>
#include <spillway/detail/untyped.hpp>
#include <utility>
#include <vector>

#include "kernels/array/problems.hpp"
#include "runtime/lowering/ending.hpp"
#include "runtime/ops/array/capacity.hpp"
#include "runtime/ops/array/reshape.hpp"
#include "runtime/ops/array/sort.hpp"
#include "runtime/ops/array/take.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/reduce.hpp"
#include "runtime/ops/slice.hpp"
#include "runtime/ops/tuple.hpp"

namespace spillway::runtime::array {
namespace {

using ValuesAndPositions = std::array<Handle, 2>;

struct Wanted {
  Index k = 0;
  bool largest = false;
};

/// The most cells in a block of the result. Those of two are merged within half a block.
Index most_best_cells(const Engine& engine) { return block_cells(engine, ElementType::int64) / 4; }

/// The best so far of some lines, as lists from stretches of them that follow each other.
class Shortlists {
 public:
  Shortlists(ElementType type, Wanted wanted, Index lines)
      : type_(type), wanted_(wanted), lines_(lines) {}

  /// Adds the next stretch of the lines.
  void add_cells(Tile cells, Span stretch, Step& step) {
    add(select({std::move(cells.block)}, cells.strides, stretch, step), step);
  }
  /// The same from the kernel that computes them, which stores only a few from each of its chunks.
  void add_computed(const Input& source, const Rect& rect, Step& step) {
    using kernels::Sink;
    const kernels::Stretches stretches(lines_, rect.cols.size(), 1);
    const Index length = stretches.count * wanted_.k;
    Blocks lists{step.make_block(type_, lines_ * length),
                 step.make_block(ElementType::int64, lines_ * length)};
    step.alternate_streams();
    source.end(rect,
               {{{Sink::best, wanted_.largest ? Reduction::max : Reduction::min},
                 {Sink::best, wanted_.largest ? Reduction::argmax : Reduction::argmin}},
                lists,
                static_cast<int>(wanted_.k),
                stretches},
               step);
    add(stretches.count == 1 ? List{std::move(lists[0]), std::move(lists[1]), length}
                             : select(std::move(lists), {0, length, 1}, {0, length}, step),
        step);
  }
  /// Adds the stretches that follow.
  void add_all(Shortlists later, Step& step) {
    for (List& list : later.lists_) add(std::move(list), step);
  }

  /// Leaves one list.
  void merge(Step& step) {
    if (lists_.size() == 1) return;
    std::vector<Piece> values;
    std::vector<Piece> positions;
    Index length = 0;
    for (List& list : std::exchange(lists_, {})) {
      const Rect rect{{0, lines_}, {length, length + list.length}};
      values.push_back({Tile::of(std::move(list.values), rect, rect), rect});
      positions.push_back({Tile::of(std::move(list.positions), rect, rect), rect});
      length += list.length;
    }
    const Rect all{{0, lines_}, {0, length}};
    Blocks joined{step.gather(type_, all, std::move(values)),
                  step.gather(ElementType::int64, all, std::move(positions))};
    lists_.push_back(select(std::move(joined), {0, length, 1}, all.cols, step));
  }

  // After `merge`.
  [[nodiscard]] const BlockPtr& values() const { return lists_.front().values; }
  [[nodiscard]] const BlockPtr& positions() const { return lists_.front().positions; }

 private:
  struct List {
    BlockPtr values, positions;
    Index length = 0;
  };

  void add(List list, Step& step) {
    constexpr Index most_lists = 32;
    const Index fitting = 2 * most_best_cells(step.engine()) / (lines_ * wanted_.k);
    if (std::ssize(lists_) >= std::min(fitting, most_lists)) merge(step);
    lists_.push_back(std::move(list));
  }

  List select(Blocks inputs, kernels::Strides strides, Span stretch, Step& step) const {
    const Index k = std::min(wanted_.k, stretch.size());
    List best{step.make_block(type_, lines_ * k), step.make_block(ElementType::int64, lines_ * k),
              k};
    const kernels::array::KeepBest problem{
        {lines_, stretch.size(), strides}, k, wanted_.largest, stretch.begin};
    step.add(step.kernels().call(type_, problem), std::move(inputs), {best.values, best.positions});
    return best;
  }

  ElementType type_;
  Wanted wanted_;
  Index lines_;
  std::vector<List> lists_;
};

/// Its input has a row for each line. Or it `is_flat`: its blocks have whole rows, and all of them
/// are one line.
class TopK final : public WholeOp {
 public:
  TopK(Wanted wanted, bool is_flat, Cuts lines, const Engine& engine)
      : wanted_(wanted),
        is_flat_(is_flat),
        may_fuse_(engine.settings().product_method == kernels::ProductMethod::hopper && !is_flat &&
                  wanted.k <= kernels::Stretches::most_kept),
        lines_(std::move(lines)) {}

  [[nodiscard]] std::string_view name() const override {
    return wanted_.largest ? "largest" : "smallest";
  }
  void describe(Key& key) const override { key.add(wanted_.k, wanted_.largest, is_flat_); }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] Reading reading(std::size_t /*input*/) const override {
    return {.ends_kernel = may_fuse_};
  }

  /// A shard takes a run of the blocks of a band, and merges as it goes. Runs are as long as keeps
  /// the devices busy, so few lists wait for the second sweep, however large the input is.
  BlockTable lower(Builder& builder) const override {
    constexpr Index shards_per_site = 8;
    const Input source = builder.input(0);
    const Index bands = is_flat_ ? 1 : source.layout().rows.count();
    const Index across = source.layout().block_count() / bands;
    const Index runs =
        std::min(across, device::ceil_div(shards_per_site * builder.engine().site_count(), bands));
    std::vector<Shortlists> found;  // For each block of the result, one for each run.
    found.reserve(table_size(lines_.count() * runs));
    for (Index i = 0; i < lines_.count() * runs; ++i) {
      found.emplace_back(source.type(), wanted_, lines_[i / runs].size());
    }

    builder.sweep(bands * runs, [&](Index shard, Step& step) {
      const Index band = shard / runs;
      const Index run = shard % runs;
      const Span rows = is_flat_ ? Span{0, 1} : source.layout().rows[band];
      const Span parts{lines_.find(rows.begin), lines_.find(rows.end - 1) + 1};
      const Index end = (run + 1) * across / runs;
      for (Index j = run * across / runs; j < end; ++j) {
        // A step of its own recalls nothing of earlier blocks, so their operands may die. It may
        // choose a stream for the block, which would run ahead if its readers were on another.
        Step for_block = step.following();
        const Rect whole = source.layout().block(band * across + j);
        const bool fuses = is_fused(source, whole);
        const Piece block = fuses ? Piece{{}, whole} : pull(source, whole, for_block);
        for (Index part = parts.begin; part < parts.end; ++part) {
          Shortlists& lists = found[part * runs + run];
          const Rect rect{lines_[part], block.rect.cols};
          if (fuses) {
            lists.add_computed(source, rect, for_block);
          } else {
            lists.add_cells(block.tile.part(rect.within(block.rect)), rect.cols, for_block);
          }
          if (j + 1 == end) lists.merge(for_block);
        }
      }
    });

    Blocks blocks(2 * lines_.count());
    builder.sweep(lines_.count(), [&](Index part, Step& step) {
      step.stay();
      Shortlists best = std::move(found[part * runs]);
      for (Index run = 1; run < runs; ++run)
        best.add_all(std::move(found[part * runs + run]), step);
      best.merge(step);
      blocks[part] = best.values();
      blocks[lines_.count() + part] = best.positions();
    });
    return blocks;
  }

 private:
  /// Over short rows, most cells would enter a list.
  [[nodiscard]] bool is_fused(const Input& source, const Rect& block) const {
    return may_fuse_ && block.cols.size() >= std::max<Index>(32 * wanted_.k, 128) &&
           source.comes_in_tiles();
  }

  /// A block of the input, and where it lies in the lines.
  [[nodiscard]] Piece pull(const Input& source, const Rect& rect, Step& step) const {
    if (!is_flat_) return {source.tile(rect, step), rect};
    const Rect stretch{{0, 1}, Span{0, rect.cells()}.shifted(rect.rows.begin * rect.cols.size())};
    return {Tile::of(source.block(rect, step), stretch, stretch), stretch};
  }

  Wanted wanted_;
  bool is_flat_, may_fuse_;
  Cuts lines_;  ///< Of the results' rows. They nest in the input's.
};

bool suits_kernel(const Handle& matrix, Wanted wanted) {
  return wanted.k <=
         std::min(kernels::array::KeepBest::most_kept, most_best_cells(*matrix.node->engine()));
}

ValuesAndPositions best_by_kernel(Handle matrix, Wanted wanted, bool is_flat) {
  const Cuts bands = is_flat ? Cuts(1) : layout_of(matrix).rows;
  const Index height = floor_power(most_best_cells(*matrix.node->engine()) / wanted.k);
  const Layout layout{{bands.extent(), std::min(height, bands.step()), bands.phase()},
                      Cuts(wanted.k)};
  const ElementType type = matrix.node->type();
  OpPtr op = make_op<TopK>(wanted, is_flat, layout.rows, *matrix.node->engine());
  std::vector<Handle> results = make_results({std::move(op), {std::move(matrix)}},
                                             {{type, layout}, {ElementType::int64, layout}});
  return {std::move(results[0]), std::move(results[1])};
}

Handle as_one_column(Handle matrix) {
  const Index cells = matrix.node->layout().cells();
  return reshape(std::move(matrix), cells, 1);
}

/// The cells at some positions in row-major order, in the shape of those.
Handle cells_at(Handle matrix, const Handle& positions) {
  return reshape(take(as_one_column(std::move(matrix)), as_one_column(positions), true),
                 rows(positions), cols(positions));
}

ValuesAndPositions best_by_sorting(const Handle& lines, Wanted wanted) {
  const EnginePtr& engine = lines.node->engine();
  const bool is_whole = lines.node->type() == ElementType::int64;
  const Handle length = index_number(engine, cols(lines));
  const Handle starts = apply(Operation::multiply, make_iota(engine, rows(lines)), length);
  Handle keys = lines;
  if (wanted.largest) {
    // The lowest `Index` has no negative.
    keys = is_whole ? apply(Operation::subtract, index_number(engine, -1), lines)
                    : apply(Operation::negate, lines);
  }
  Handle positions = sort(std::move(keys), per_row, Sorted::positions);
  if (wanted.largest && !is_whole) {
    // A line's NaNs are last in that order, and must be first.
    const Handle nans = make_reduce(
        Reduction::sum, make_cast(apply(Operation::is_nan, lines), ElementType::int64), per_row, 0);
    const Handle ranks = make_transpose(make_iota(engine, wanted.k));
    const Handle rotated = apply(Operation::mod, apply(Operation::subtract, ranks, nans), length);
    positions = cells_at(std::move(positions), apply(Operation::add, starts, rotated));
  } else {
    positions = make_slice(std::move(positions), {{0, rows(lines)}, {0, wanted.k}});
  }
  return {cells_at(lines, apply(Operation::add, starts, positions)), positions};
}

ValuesAndPositions best_of_rows(Handle lines, Wanted wanted) {
  if (rows(lines) == 0 || wanted.k == 0) {
    const EnginePtr& engine = lines.node->engine();
    const Layout none{Cuts(rows(lines)), Cuts(wanted.k)};
    return {make_constant(engine, lines.node->type(), none, 0),
            make_constant(engine, ElementType::int64, none, 0)};
  }
  return suits_kernel(lines, wanted) ? best_by_kernel(std::move(lines), wanted, false)
                                     : best_by_sorting(lines, wanted);
}

/// As one row.
ValuesAndPositions best_of_all(Handle matrix, Wanted wanted) {
  if (wanted.k == 0) return best_of_rows(number_like(matrix, 0), wanted);
  if (rows(matrix) == 1 || cols(matrix) == 1 || !suits_kernel(matrix, wanted)) {
    return best_of_rows(make_transpose(as_one_column(std::move(matrix))), wanted);
  }
  if (layout_of(matrix).cols.count() == 1) return best_by_kernel(std::move(matrix), wanted, true);
  // Tiles do not follow each other in row-major order, but the best of each row do.
  const EnginePtr engine = matrix.node->engine();
  const Index width = cols(matrix);
  const Wanted of_each{std::min(wanted.k, width), wanted.largest};
  auto [cells, columns] = best_by_kernel(std::move(matrix), of_each, false);
  auto [values, places] = best_by_kernel(std::move(cells), wanted, true);
  const Handle row = apply(Operation::floor_div, places, index_number(engine, of_each.k));
  const Handle start = apply(Operation::multiply, row, index_number(engine, width));
  return {std::move(values), apply(Operation::add, start, cells_at(std::move(columns), places))};
}

}  // namespace

std::array<Handle, 2> top_k(Handle matrix, Index k, Axis axis, bool largest) {
  if (axis == per_col) matrix = make_transpose(std::move(matrix));
  const Index length = (axis == Axis::whole ? rows(matrix) : 1) * cols(matrix);
  auto [values, positions] =
      (axis == Axis::whole ? best_of_all : best_of_rows)(std::move(matrix), {k, largest});
  positions.node->note_indices_below(length);
  if (axis == per_row) return {std::move(values), std::move(positions)};
  return {make_transpose(std::move(values)), make_transpose(std::move(positions))};
}

}  // namespace spillway::runtime::array
