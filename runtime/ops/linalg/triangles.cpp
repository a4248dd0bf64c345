#include "runtime/ops/linalg/triangles.hpp"

#include <bit>

#include "runtime/lowering/evaluate.hpp"

namespace spillway::runtime::linalg {

// Tiles of half the side give a matrix of middling size enough of them to spread.
Cuts diagonal_cuts(const Engine& engine, ElementType type, Index n) {
  const Index side = tile_side(block_cells(engine, type));
  return {n, n > 4 * side ? side : side / 2};
}

Tile tile_of(const Blocks& blocks, const Layout& layout, Index i, Index j) {
  const Rect rect{layout.rows[i], layout.cols[j]};
  return Tile::of(blocks[i * layout.cols.count() + j], rect, rect);
}

BlockPtr add_step(Step& step, Problem problem, Blocks inputs, BlockPtr sum) {
  problem.subtracts = sum != nullptr;
  if (sum) inputs.push_back(std::move(sum));
  BlockPtr result = step.make_block(problem.type, Index{problem.rows} * problem.cols);
  step.add(step.engine().kernels().call(problem), std::move(inputs), result);
  return result;
}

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

Handle substitute(std::string_view operation, const Handle& triangle, const Handle& b,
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
  return make_result(engine, type, layout, std::move(solved));
}

Handle solve_triangular(std::string_view operation, const Handle& triangle, const Handle& b,
                        Triangle half) {
  Handle x = substitute(operation, triangle, b, half);
  const Layout layout = layout_of(x);
  if (layout.block_count() == 1) return x;
  const Index last = half == Triangle::upper ? 0 : layout.rows.extent() - 1;
  return choose(layout, witness_of(x, {{last, last + 1}, layout.whole().cols}), x, x);
}

}  // namespace spillway::runtime::linalg
