// Work along the rows of a sparse matrix, with a dense result. Each tile does its share where it
// lives, each panel's shares make one dense matrix, and those are combined lazily from left to
// right, so the last step fuses with whatever follows.
#include <algorithm>
#include <bit>
#include <limits>
#include <spillway/detail/operands.hpp>

#include "runtime/evaluate.hpp"
#include "runtime/sparse/operations.hpp"

namespace spillway::runtime::sparse {
namespace {

Operation operation_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::prod: return Operation::multiply;
    case Reduction::min: return Operation::minimum;
    case Reduction::max: return Operation::maximum;
    default: return Operation::add;
  }
}

std::uint64_t identity_of(Reduction reduction, ElementType type) {
  if (reduction == Reduction::sum) return 0;
  if (reduction == Reduction::prod) return bits_of(type, 1);
  const bool is_min = reduction == Reduction::min;
  if (type == ElementType::int64) {
    using Limits = std::numeric_limits<Index>;
    return detail::to_bits(is_min ? Limits::max() : Limits::min());
  }
  return bits_of(type, (is_min ? 1 : -1) * std::numeric_limits<double>::infinity());
}

/// The result's cuts. Where the tiles are equally high, their outputs are its blocks.
Layout result_layout(const Tiles& tiles, Index width) {
  const Index side = longest_side(*tiles.node->engine());
  Index height = tiles.rows() / std::max<Index>(tiles.count(), 8);
  for (const SparseTile& tile : tiles.layout->tiles)
    height = std::max(height, tile.rect.rows.size());
  height = std::min(side, static_cast<Index>(std::bit_ceil<std::uint64_t>(height)));
  const Index longest = std::max({height, tiles.layout->panels.longest(), Index{1}});
  return {{tiles.rows(), height},
          {width, static_cast<Index>(std::bit_floor<std::uint64_t>(side / longest))}};
}

struct Fold {
  const Tiles* tiles;
  Reduction reduction;
  std::uint64_t identity;
  Layout layout;
  BlocksPtr dense{};  ///< Cut as the panels and the result's columns.

  [[nodiscard]] Handle of_panel(Span panel_tiles) const {
    const EnginePtr& engine = tiles->node->engine();
    const ElementType type = tiles->node->type();
    const Index lots = layout.cols.count();
    const Index panel = tiles->layout->panels.find((*tiles)[panel_tiles.begin].rect.cols.begin);
    Blocks shares(panel_tiles.size() * lots);
    sweep(*engine, panel_tiles, tiles->count(), [&](Index i, Step& step) {
      step.stay();
      for (Index lot = 0; lot < lots; ++lot) {
        const problems::FoldRows problem{(*tiles)[i].shape(), reduction, identity,
                                         layout.cols[lot].size(), dense != nullptr};
        Blocks inputs{tiles->pattern(i), tiles->values(i)};
        if (dense) inputs.push_back((*dense)[panel * lots + lot]);
        continue_into(shares[(i - panel_tiles.begin) * lots + lot],
                      problem.tile.box.rows * problem.width, step, type, problem,
                      std::move(inputs));
      }
    });

    Expression expression{{.kind = Kind::assemble}};
    const auto fill = [&](Span rows) {
      if (rows.size() == 0) return;
      expression.inputs.push_back(make_number(engine, type, identity));
      expression.places.push_back({{rows, layout.whole().cols}});
    };
    Index row = 0;
    auto share = shares.begin();
    for (Index i = panel_tiles.begin; i < panel_tiles.end; ++i) {
      const Span rows = (*tiles)[i].rect.rows;
      fill({std::exchange(row, rows.end), rows.begin});
      for (Index lot = 0; lot < lots; ++lot) {
        expression.inputs.push_back(
            make_stored(engine, type, {Cuts(rows.size()), Cuts(layout.cols[lot].size())},
                        std::make_shared<const Blocks>(Blocks{std::move(*share++)})));
        expression.places.push_back({{rows, layout.cols[lot]}});
      }
    }
    fill({row, tiles->rows()});
    Handle result = make_node(engine, type, layout, std::move(expression));
    std::ignore = blocks_of(result);
    return result;
  }

  [[nodiscard]] Handle run() const {
    Handle total;
    for (Span panel{0, 0}; panel.end < tiles->count();) {
      panel.begin = panel.end;
      while (panel.end < tiles->count() &&
             (*tiles)[panel.end].rect.cols == (*tiles)[panel.begin].rect.cols) {
        ++panel.end;
      }
      Handle share = of_panel(panel);
      if (total.node) share = apply(operation_of(reduction), std::move(total), std::move(share));
      total = bounded(std::move(share));
    }
    if (total.node) return total;
    return make_constant(tiles->node->engine(), tiles->node->type(), layout, identity);
  }
};

/// Of the stored entries alone.
Handle fold_rows(const Tiles& tiles, Reduction reduction) {
  return Fold{&tiles, reduction, identity_of(reduction, tiles.node->type()),
              result_layout(tiles, 1)}
      .run();
}

Handle unstored_per_row(const Tiles& tiles) {
  const EnginePtr& engine = tiles.node->engine();
  const Tiles ones(sample(index_number(engine, 1), tiles).node);
  return apply(Operation::subtract, index_number(engine, tiles.cols()),
               fold_rows(ones, Reduction::sum));
}

/// Of all the stored entries. It reads the values alone, so empty rows cost nothing.
Handle fold_entries(const Tiles& tiles, Reduction reduction) {
  const EnginePtr& engine = tiles.node->engine();
  const ElementType type = tiles.node->type();
  if (tiles.count() == 0) return make_number(engine, type, identity_of(reduction, type));
  kernels::Program program;
  program.instructions.push_back({.code = kernels::Code::load, .type = type});
  program.instructions[0].varies = true;
  program.input_count = 1;
  program.outputs.push_back({.sink = kernels::Sink::whole, .reduction = reduction});
  kernels::Region& region = engine->kernels().region(program);
  const kernels::PartKind kind = program.part_kind(program.outputs[0]);
  const auto scalars = std::make_shared<const std::vector<std::uint64_t>>();
  const bool is_one_part = tiles.count() == 1;

  Blocks parts(tiles.count());
  sweep(*engine, {0, tiles.count()}, tiles.count(), [&](Index i, Step& step) {
    const kernels::RegionProblem problem{
        static_cast<int>(tiles[i].count), 1, 0, 0, {{0, 1, 0}}, scalars, is_one_part ? 1U : 0U};
    parts[i] = engine->scheduler().make_block(
        is_one_part ? size_of(type) : kernels::state_bytes(kind), false);
    step.add(region.call(problem), {tiles.values(i)}, parts[i]);
  });
  BlockPtr total = parts[0];
  if (!is_one_part) {
    sweep(*engine, {0, 1}, 1, [&](Index /*shard*/, Step& step) {
      MergeTree tree({kind, 1}, type, tiles.count());
      for (BlockPtr& part : parts) total = tree.add(step, std::move(part));
    });
  }
  return make_stored(engine, type, {Cuts(1), Cuts(1)}, engine->publish({std::move(total)}));
}

/// Of each row, or of the whole.
Handle reduce_stored(Reduction reduction, const Tiles& tiles, bool whole, Index ddof) {
  const auto fold = whole ? fold_entries : fold_rows;
  const Handle matrix = as_dense({tiles.node});
  const Index cells = tiles.cols() * (whole ? tiles.rows() : 1);
  const auto divided = [&](Handle total, Index divisor) {
    return apply(Operation::divide, std::move(total),
                 number_like(matrix, static_cast<double>(std::max<Index>(divisor, 0))));
  };
  if (reduction == Reduction::sum) return fold(tiles, reduction);
  if (reduction == Reduction::mean) return divided(fold(tiles, Reduction::sum), cells);

  const Handle zero = number_like(matrix, 0);
  const Handle unstored =
      whole ? index_number(tiles.node->engine(), cells - tiles.entries()) : unstored_per_row(tiles);
  if (reduction != Reduction::var) {
    const Handle stored = fold(tiles, reduction);
    return make_where(unstored, apply(operation_of(reduction), stored, zero), stored);
  }
  const auto squared = [](const Handle& x) { return apply(Operation::multiply, x, x); };
  const Handle mean = reduce_stored(Reduction::mean, tiles, whole, 0);
  const Tiles squares(sample(squared(apply(Operation::subtract, matrix, mean)), tiles).node);
  const Handle rest =
      apply(Operation::multiply, make_cast(unstored, tiles.node->type()), squared(mean));
  return divided(
      apply(Operation::add, fold(squares, Reduction::sum), make_where(unstored, rest, zero)),
      cells - ddof);
}

/// The first extreme of a row is in its first column, is stored, or follows a cell that is stored.
Handle find_in_rows(Reduction reduction, const Tiles& tiles, bool whole) {
  const EnginePtr& engine = tiles.node->engine();
  const Reduction extreme = reduction == Reduction::argmin ? Reduction::min : Reduction::max;
  const Handle bests = reduce_stored(extreme, tiles, false, 0);
  const auto if_best = [](const Handle& cells, const Handle& best, Handle place, Handle otherwise) {
    const Handle is_nan = apply(Operation::not_equal, cells, cells);
    return make_where(apply(Operation::maximum, apply(Operation::equal, cells, best), is_nan),
                      std::move(place), std::move(otherwise));
  };
  const Handle nowhere = index_number(engine, std::numeric_limits<Index>::max());
  const Handle cells = as_dense({tiles.node});
  // Its last column lies outside the matrix and reads as 0, but loses to any true position.
  const Handle following = make_node(engine, cells.node->type(), cells.node->layout(),
                                     {{.kind = Kind::slice, .col = 1}, {cells}});
  const Handle col = make_transpose(make_iota(engine, tiles.cols()));
  const Handle next_col = apply(Operation::add, col, index_number(engine, 1));
  const Handle places = if_best(cells, bests, col, if_best(following, bests, next_col, nowhere));
  // A dense slice would keep the cuts of square tiles, and so have very many small blocks.
  const Handle first_col = as_dense(sparse::slice({tiles.node}, {{0, tiles.rows()}, {0, 1}}));
  Handle found = if_best(first_col, bests, index_number(engine, 0),
                         fold_rows(Tiles(sample(places, tiles).node), Reduction::min));
  if (!whole) return found;
  const Handle starts = apply(Operation::multiply, make_iota(engine, tiles.rows()),
                              index_number(engine, tiles.cols()));
  const Handle best = make_reduce(extreme, bests, Axis::whole);
  return make_reduce(Reduction::min,
                     if_best(bests, best, apply(Operation::add, starts, found), nowhere),
                     Axis::whole);
}

}  // namespace

Handle multiply(const Tiles& left, const Handle& right, double zero) {
  const Layout layout = result_layout(left, detail::cols(right));
  Fold fold{&left, Reduction::sum, bits_of(left.node->type(), zero), layout};
  if (layout.cells() == 0) return make_constant(left.node->engine(), left.node->type(), layout, 0);
  if (left.count() > 0) fold.dense = recut(right, {left.layout->panels, layout.cols});
  return fold.run();
}

Handle reduce(Reduction reduction, const Handle& matrix, Axis axis, Index ddof) {
  if (matrix.node->layout().cells() == 0)
    return make_reduce(reduction, as_dense(matrix), axis, ddof);
  const bool whole = axis == Axis::whole;
  const bool finds = kernels::finds_position(reduction);
  const Tiles tiles = whole && !finds ? Tiles(matrix.node)
                                      : upright(axis == per_col ? make_transpose(matrix) : matrix);
  Handle result =
      finds ? find_in_rows(reduction, tiles, whole) : reduce_stored(reduction, tiles, whole, ddof);
  return axis == per_col ? make_transpose(std::move(result)) : result;
}

}  // namespace spillway::runtime::sparse
