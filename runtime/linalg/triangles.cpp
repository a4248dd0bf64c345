// Cholesky and triangular solves, tile by tile. A band of tiles stays with one device, and each
// tile's sum runs in the order of its terms, so no task needs more than four tiles.
#include <bit>

#include "runtime/evaluate.hpp"
#include "runtime/linalg/operations.hpp"

namespace spillway::runtime::linalg {
namespace {

/// Tiles of half the side give a matrix of middling size enough of them to spread.
Cuts diagonal_cuts(const Engine& engine, ElementType type, Index n) {
  const Index side = tile_side(block_cells(engine, type));
  return {n, n > 4 * side ? side : side / 2};
}

Tile tile_of(const Blocks& blocks, const Layout& layout, Index i, Index j) {
  const Rect rect{layout.rows[i], layout.cols[j]};
  return Tile::of(blocks[i * layout.cols.count() + j], rect, rect);
}

Tile transposed(Tile tile) { return {std::move(tile.block), tile.strides.transposed()}; }

/// Adds the task for `problem`, which subtracts `sum` from its first input if there is one.
BlockPtr add_step(Step& step, Problem problem, Blocks inputs, BlockPtr sum) {
  problem.subtracts = sum != nullptr;
  if (sum) inputs.push_back(std::move(sum));
  BlockPtr result = step.make_block(problem.type, Index{problem.rows} * problem.cols);
  step.add(step.engine().kernels().factor(problem), std::move(inputs), result);
  return result;
}

/// A 1 x 1 value that has failed if any of `part` has. Tiles that were finished before a failure
/// was found depend on it, so that the value fails as a whole.
Handle witness_of(const Handle& matrix, const Rect& part) {
  Handle witness = make_reduce(Reduction::sum, make_slice(matrix, part), Axis::whole);
  std::ignore = blocks_of(witness);
  return witness;
}

Handle choose(const Layout& layout, Handle condition, Handle if_true, Handle if_false) {
  const EnginePtr engine = condition.node->engine();
  const ElementType type = condition.node->type();
  return make_node(engine, type, layout,
                   {{.kind = Kind::map, .operation = Operation::where},
                    {std::move(condition), std::move(if_true), std::move(if_false)}});
}

class Cholesky {
 public:
  explicit Cholesky(const Handle& matrix)
      : engine_(matrix.node->engine()),
        type_(matrix.node->type()),
        cuts_(diagonal_cuts(*engine_, type_, detail::rows(matrix))),
        layout_{cuts_, cuts_},
        tiles_(table_size(layout_.block_count())) {
    const Stored source(matrix);
    for (Index j = 0; j < cuts_.count(); ++j) factor_column(source, j);
  }

  [[nodiscard]] Handle finish() {
    Handle tiles = make_result(engine_, type_, layout_, std::move(tiles_));
    if (cuts_.count() == 1) return tiles;
    const Index n = cuts_.extent();
    const Handle places = make_iota(engine_, n);
    Handle is_lower =
        make_cast(apply(Operation::greater_equal, places, make_transpose(places)), type_);
    Handle last_pivot = witness_of(tiles, {{n - 1, n}, {n - 1, n}});
    return choose(layout_, apply(Operation::multiply, std::move(is_lower), std::move(last_pivot)),
                  tiles, number_like(tiles, 0));
  }

 private:
  [[nodiscard]] Tile tile(Index i, Index j) const { return tile_of(tiles_, layout_, i, j); }

  void factor_column(const Stored& source, Index j) {
    const Index count = cuts_.count();
    Blocks sums(count);
    // Before the diagonal tile is factored, so that other devices need not wait for it to start.
    sweep(*engine_, {j, count}, count, [&](Index i, Step& step) {
      step.stay();
      for (Index k = 0; k < j; ++k) {
        step.add_product(sums[i], type_, {cuts_[i], cuts_[j]}, cuts_[k].size(), tile(i, k),
                         transposed(tile(j, k)));
      }
    });
    const auto finish_tile = [&](Index i, Step& step) {
      step.stay();
      const Rect rect{cuts_[i], cuts_[j]};
      const Tile cells = source.tile(rect, step);
      Problem problem =
          problem_for(i == j ? Routine::cholesky : Routine::triangular, type_, rect, cells);
      Blocks inputs{cells.block};
      if (i == j) {
        problem.operation = "cholesky";
        problem.first_place = rect.rows.begin;
      } else {
        const Tile pivot = transposed(tile(j, j));
        problem.triangle = pivot.strides;
        problem.upper = problem.on_right = true;
        inputs.push_back(pivot.block);
      }
      // The mirror image has the right size for the upper half, which `finish` masks.
      tiles_[j * count + i] = tiles_[i * count + j] =
          add_step(step, problem, std::move(inputs), std::move(sums[i]));
    };
    sweep(*engine_, {j, j + 1}, count, finish_tile);
    sweep(*engine_, {j + 1, count}, count, finish_tile);
  }

  EnginePtr engine_;
  ElementType type_;
  Cuts cuts_;
  Layout layout_;
  Blocks tiles_;
};

}  // namespace

Handle cholesky(const Handle& matrix) { return Cholesky(matrix).finish(); }

Handle solve_triangular(std::string_view operation, const Handle& triangle, const Handle& b,
                        Triangle half) {
  const EnginePtr engine = b.node->engine();
  const ElementType type = b.node->type();
  const Cuts cuts = diagonal_cuts(*engine, type, detail::rows(b));
  const auto width = std::bit_floor<std::uint64_t>(block_cells(*engine, type) / cuts.longest());
  const Layout layout{cuts, {detail::cols(b), static_cast<Index>(width)}};
  const Index across = layout.cols.count();
  const Index count = layout.block_count();
  const bool upper = half == Triangle::upper;
  const Stored terms(triangle);
  const Stored sides(b);
  Blocks solved(count);
  Blocks sums(count);
  for (Index turn = 0; turn < cuts.count(); ++turn) {
    const Index k = upper ? cuts.count() - 1 - turn : turn;
    sweep(*engine, {k * across, (k + 1) * across}, count, [&](Index block, Step& step) {
      step.stay();
      const Tile side = sides.tile(layout.block(block), step);
      const Tile pivot = terms.tile({cuts[k], cuts[k]}, step);
      Problem problem = problem_for(Routine::triangular, type, layout.block(block), side);
      problem.triangle = pivot.strides;
      problem.upper = upper;
      problem.operation = operation;
      problem.first_place = cuts[k].begin;
      solved[block] = add_step(step, problem, {side.block, pivot.block}, std::move(sums[block]));
    });
    const Span later = upper ? Span{0, k * across} : Span{(k + 1) * across, count};
    sweep(*engine, later, count, [&](Index block, Step& step) {
      step.stay();
      const Rect rect = layout.block(block);
      step.add_product(sums[block], type, rect, cuts[k].size(),
                       terms.tile({rect.rows, cuts[k]}, step),
                       tile_of(solved, layout, k, block % across));
    });
  }
  Handle x = make_result(engine, type, layout, std::move(solved));
  if (count == 1) return x;
  const Index last = upper ? 0 : cuts.extent() - 1;
  return choose(layout, witness_of(x, {{last, last + 1}, layout.whole().cols}), x, x);
}

}  // namespace spillway::runtime::linalg
