// The Cholesky factor, a column of tiles at a time, and the test of its condition.
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/linalg/triangles.hpp"

namespace spillway::runtime::linalg {
namespace {

Tile transposed(Tile tile) { return {std::move(tile.block), tile.strides.transposed()}; }

Handle apply_to(Operation operation, Handle matrix) {
  const ElementType type = matrix.node->type();
  return make_map(operation, type, {std::move(matrix)});
}

/// 1 where a cell's row compares with its column as `comparison` says, in a square like `matrix`.
Handle triangle_mask(const Handle& matrix, Operation comparison) {
  const Handle places = make_iota(matrix.node->engine(), detail::rows(matrix));
  return make_cast(apply(comparison, places, make_transpose(places)), matrix.node->type());
}

/// A column of the cells of `kernels::factor::probe_cell`.
Handle make_probe(const EnginePtr& engine, ElementType type, Index n) {
  const Handle place = make_cast(
      apply(Operation::add, make_iota(engine, n), index_number(engine, 1)), ElementType::float64);
  return make_cast(apply_to(Operation::sin, apply(Operation::multiply, place, place)), type);
}

/// The sum of each row's sizes in the symmetric matrix, when its diagonal is scaled to 1.
Handle scaled_sums(const Handle& matrix, const Handle& roots) {
  const Handle scales = apply(Operation::divide, number_like(roots, 1), roots);
  Handle sizes = apply(Operation::multiply, apply_to(Operation::abs, matrix), scales);
  sizes = apply(Operation::multiply, std::move(sizes), make_transpose(scales));
  sizes = choose(layout_of(matrix), triangle_mask(matrix, Operation::greater), std::move(sizes),
                 number_like(roots, 0));
  Handle sums = apply(Operation::add, make_reduce(Reduction::sum, sizes, Axis::per_row),
                      make_transpose(make_reduce(Reduction::sum, sizes, Axis::per_col)));
  return apply(Operation::add, std::move(sums), number_like(roots, 1));
}

/// A 1 x 1 value of 1, which fails if `factor` has, or if `matrix` is too near singular.
Handle witness_of_condition(const Handle& matrix, const Handle& factor, double tolerance) {
  const EnginePtr& engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  const Index n = detail::rows(matrix);
  const Handle roots = apply_to(Operation::sqrt, make_diag(matrix));
  const Stored stored_roots(roots);
  const Stored sums(scaled_sums(matrix, roots));
  const Handle upper = make_transpose(factor);
  Handle v = substitute({}, upper, make_probe(engine, type, n), Triangle::upper);
  v = apply(Operation::multiply, apply(Operation::multiply, std::move(v), roots), roots);
  const Handle w = substitute({}, factor, v, Triangle::lower);
  const std::array parts{sums, Stored(substitute({}, upper, w, Triangle::upper)), Stored(w),
                         stored_roots};
  const auto judge = [&](Index /*only*/, Step& step) {
    Blocks inputs;
    for (const Stored& part : parts) inputs.push_back(part.block(part.layout().whole(), step));
    BlockPtr one = step.make_block(type, 1);
    const Problem problem{.routine = Routine::condition,
                          .type = type,
                          .rows = static_cast<int>(n),
                          .tolerance = tolerance,
                          .operation = "cholesky"};
    step.add(engine->kernels().call(problem), std::move(inputs), one);
    return one;
  };
  return make_result(engine, type, {Cuts(1), Cuts(1)}, make_blocks(*engine, 1, judge));
}

class Cholesky {
 public:
  Cholesky(const Handle& matrix, double tolerance)
      : engine_(matrix.node->engine()),
        type_(matrix.node->type()),
        tolerance_(tolerance),
        cuts_(diagonal_cuts(*engine_, type_, detail::rows(matrix))),
        layout_{cuts_, cuts_},
        tiles_(table_size(layout_.block_count())) {
    const Stored source(matrix);
    for (Index j = 0; j < cuts_.count(); ++j) factor_column(source, j);
  }

  [[nodiscard]] Handle finish(const Handle& matrix) {
    Handle tiles = make_result(engine_, type_, layout_, std::move(tiles_));
    if (cuts_.count() == 1) return tiles;
    const Index n = cuts_.extent();
    Handle witness = tolerance_ > 0 ? witness_of_condition(matrix, tiles, tolerance_)
                                    : witness_of(tiles, {{n - 1, n}, {n - 1, n}});
    Handle is_lower = triangle_mask(tiles, Operation::greater_equal);
    return choose(layout_, apply(Operation::multiply, std::move(is_lower), std::move(witness)),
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
        if (count == 1) problem.tolerance = tolerance_;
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
  double tolerance_;
  Cuts cuts_;
  Layout layout_;
  Blocks tiles_;
};

}  // namespace

Handle cholesky(const Handle& matrix, double tolerance) {
  return Cholesky(matrix, tolerance).finish(matrix);
}

}  // namespace spillway::runtime::linalg
