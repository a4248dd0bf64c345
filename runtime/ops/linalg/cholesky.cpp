// The Cholesky factor, a column of tiles at a time, and the test of its condition.
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/diagonal.hpp"
#include "runtime/ops/linalg/triangles.hpp"
#include "runtime/ops/reduce.hpp"

namespace spillway::runtime::linalg {
namespace {

/// 1 where a cell's row compares with its column as `comparison` says, in a square like `matrix`.
Handle triangle_mask(const Handle& matrix, Operation comparison) {
  const Handle places = make_iota(matrix.node->engine(), detail::rows(matrix));
  return make_cast(apply(comparison, places, make_transpose(places)), matrix.node->type());
}

/// A column of the cells of `kernels::factor::probe_cell`.
Handle make_probe(const EnginePtr& engine, ElementType type, Index n) {
  const Handle place = make_cast(
      apply(Operation::add, make_iota(engine, n), index_number(engine, 1)), ElementType::float64);
  return make_cast(apply(Operation::sin, apply(Operation::multiply, place, place)), type);
}

/// The sum of each row's sizes in the symmetric matrix, when its diagonal is scaled to 1.
Handle scaled_sums(const Handle& matrix, const Handle& roots) {
  const Handle scales = apply(Operation::divide, number_like(roots, 1), roots);
  Handle sizes = apply(Operation::multiply, apply(Operation::abs, matrix), scales);
  sizes = apply(Operation::multiply, std::move(sizes), make_transpose(scales));
  sizes = choose(layout_of(matrix), triangle_mask(matrix, Operation::greater), std::move(sizes),
                 number_like(roots, 0));
  Handle sums = apply(Operation::add, make_reduce(Reduction::sum, sizes, Axis::per_row),
                      make_transpose(make_reduce(Reduction::sum, sizes, Axis::per_col)));
  return apply(Operation::add, std::move(sums), number_like(roots, 1));
}

/// The cell 1, or a failure. Its inputs are those of `Routine::condition`.
class JudgeCondition final : public WholeOp {
 public:
  explicit JudgeCondition(double tolerance) : tolerance_(tolerance) {}

  [[nodiscard]] std::string_view name() const override { return "judge the condition"; }
  void describe(Key& key) const override { key.add(tolerance_); }

  BlockTable lower(Builder& builder) const override {
    return builder.make_result([&](const Rect& /*cell*/, Step& step) {
      const Rect column = builder.input(0).layout().whole();
      Blocks inputs;
      for (std::size_t i = 0; i < builder.input_count(); ++i) {
        inputs.push_back(builder.input(i).block(column, step));
      }
      BlockPtr one = step.make_block(builder.type(), 1);
      const Problem problem{.routine = Routine::condition,
                            .type = builder.type(),
                            .rows = static_cast<int>(column.rows.size()),
                            .tolerance = tolerance_,
                            .operation = "cholesky"};
      step.add(step.kernels().call(problem), std::move(inputs), {one});
      return one;
    });
  }

 private:
  double tolerance_;
};

/// A 1 x 1 value of 1, which fails if `factor` has, or if `matrix` is too near singular.
Handle witness_of_condition(const Handle& matrix, const Handle& factor, double tolerance) {
  const ElementType type = matrix.node->type();
  const Handle roots = apply(Operation::sqrt, make_diag(matrix));
  const Handle upper = make_transpose(factor);
  Handle v =
      substitute({}, upper, make_probe(matrix.node->engine(), type, rows(matrix)), Triangle::upper);
  v = apply(Operation::multiply, apply(Operation::multiply, std::move(v), roots), roots);
  const Handle w = substitute({}, factor, v, Triangle::lower);
  return make_node(
      type, {Cuts(1), Cuts(1)},
      {make_op<JudgeCondition>(tolerance),
       {scaled_sums(matrix, roots), substitute({}, upper, w, Triangle::upper), w, roots}});
}

/// The tiles of the lower factor. Those above the diagonal are their mirror images, which have the
/// right size.
class Cholesky final : public WholeOp {
 public:
  /// `tolerance` counts only for a single tile.
  explicit Cholesky(double tolerance) : tolerance_(tolerance) {}

  [[nodiscard]] std::string_view name() const override { return "cholesky"; }
  void describe(Key& key) const override { key.add(tolerance_); }

  BlockTable lower(Builder& builder) const override {
    Blocks tiles(table_size(builder.layout().block_count()));
    for (Index j = 0; j < builder.layout().cols.count(); ++j) factor_column(builder, tiles, j);
    return tiles;
  }

 private:
  void factor_column(Builder& builder, Blocks& tiles, Index j) const {
    const Cuts& cuts = builder.layout().rows;
    const ElementType type = builder.type();
    const Index count = cuts.count();
    const auto tile = [&](Index row, Index col) {
      return tile_of(tiles, builder.layout(), row, col);
    };
    // A row's tiles read each other, so rows go to the sites in turn. But later rows take more
    // work, so where there are too few to even that out, the tiles of the triangle do.
    const bool deals_rows = count >= 4 * builder.engine().site_count();
    const Index earlier = deals_rows ? 0 : j * count - j * (j + 1) / 2;
    const auto sweep = [&](Span rows, const std::function<void(Index, Step&)>& build) {
      builder.sweep(rows.shifted(earlier), count * (count + 1) / 2,
                    [&](Index shard, Step& step) { build(shard - earlier, step); });
    };
    Blocks sums(count);
    // Before the diagonal tile is factored, so that other devices need not wait for it to start.
    sweep({j, count}, [&](Index i, Step& step) {
      step.stay();
      for (Index k = 0; k < j; ++k) {
        step.add_product(sums[i], type, {cuts[i], cuts[j]}, cuts[k].size(), tile(i, k),
                         tile(j, k).transposed());
      }
    });
    const auto finish_tile = [&](Index i, Step& step) {
      step.stay();
      const Rect rect{cuts[i], cuts[j]};
      const Tile cells = builder.input(0).tile(rect, step);
      Problem problem =
          problem_for(i == j ? Routine::cholesky : Routine::triangular, type, rect, cells);
      Blocks inputs{cells.block};
      if (i == j) {
        problem.operation = "cholesky";
        problem.first_place = rect.rows.begin;
        if (count == 1) problem.tolerance = tolerance_;
      } else {
        const Tile pivot = tile(j, j).transposed();
        problem.triangle = pivot.strides;
        problem.upper = problem.on_right = true;
        inputs.push_back(pivot.block);
      }
      tiles[j * count + i] = tiles[i * count + j] =
          add_step(step, problem, std::move(inputs), std::move(sums[i]));
    };
    sweep({j, j + 1}, finish_tile);
    sweep({j + 1, count}, finish_tile);
  }

  double tolerance_;
};

}  // namespace

Handle cholesky(const Handle& matrix, double tolerance) {
  const ElementType type = matrix.node->type();
  const Index n = rows(matrix);
  const Cuts cuts = diagonal_cuts(*matrix.node->engine(), type, n);
  Handle tiles = make_node(type, {cuts, cuts}, {make_op<Cholesky>(tolerance), {matrix}});
  if (cuts.count() == 1) return tiles;
  Handle witness = tolerance > 0 ? witness_of_condition(matrix, tiles, tolerance)
                                 : witness_of(tiles, {{n - 1, n}, {n - 1, n}});
  Handle is_lower = triangle_mask(tiles, Operation::greater_equal);
  return choose({cuts, cuts}, apply(Operation::multiply, std::move(is_lower), std::move(witness)),
                tiles, number_like(tiles, 0));
}

}  // namespace spillway::runtime::linalg
