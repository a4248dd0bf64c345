// Products with a sparse operand. The method follows from the shapes and the counts of entries.
#include <algorithm>

#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/product.hpp"
#include "runtime/ops/sparse/operations.hpp"
#include "runtime/ops/sparse/runs.hpp"

namespace spillway::runtime::sparse {
namespace {

// From these shares of the dense product's multiplications on, a BLAS does it all sooner.
constexpr double dense_by_dense_share = 1.0 / 8;
constexpr double sparse_by_sparse_share = 1.0 / 256;
constexpr Index fewest_blas_columns = 16;

double density_of(const Handle& matrix) {
  return static_cast<double>(Tiles(matrix.node).entries()) /
         static_cast<double>(std::max<Index>(matrix.node->layout().cells(), 1));
}

/// A BLAS would multiply an infinite cell by the other operand's unstored zeros.
bool is_finite(const Handle& matrix) {
  const Handle numbers{numbers_of(matrix).node};
  return sparse::count_nonzero(apply(Operation::multiply, numbers, number_like(numbers, 0))) == 0;
}

/// Lists every product of two entries, a run at a time, and adds up each run before the next wave.
/// Its inputs are the pattern and the values of each operand.
class Expansion final : public PatternOp {
 public:
  /// With a choice of rows or of columns as one operand, no two products meet.
  enum class Products : bool { may_meet, are_distinct };

  [[nodiscard]] static Handle of(const Tiles& left, const Tiles& right, Products products) {
    return assemble(left.engine(), std::make_shared<Expansion>(left, right, products),
                    {left.pattern, left.values, right.pattern, right.values});
  }

  Expansion(const Tiles& left, const Tiles& right, Products products)
      : PatternOp({left.type(), left.rows, right.cols}),
        left_(left.layout),
        right_(right.layout),
        may_meet_(products == Products::may_meet) {
    for (Index i = 0; i < left.count() && right.cols > 0; ++i) {
      right_->for_each_tile({left[i].rect.cols, {0, right.cols}},
                            [&](Index j) { pairs_.push_back({i, j}); });
    }
  }

  [[nodiscard]] std::string_view name() const override { return "sparse matmul"; }
  void describe(Key& key) const override {
    PatternOp::describe(key);
    key.add(may_meet_);
  }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    // A pair's products mostly take several runs.
    return {3 * share_of(std::ssize(pairs_), std::ssize((input < 2 ? left_ : right_)->tiles))};
  }

 private:
  /// Two tiles whose entries may meet.
  struct Pair {
    Index left, right;
    BlockPtr ends{};
  };

  std::vector<Run> list(Builder& builder) const override {
    std::vector<Run> runs;
    in_waves(builder.engine(), std::ssize(pairs_), [&](Span wave) {
      expand(builder, {pairs_.begin() + wave.begin, pairs_.begin() + wave.end}, runs);
    });
    return runs;
  }

  void expand(Builder& builder, std::vector<Pair> pairs, std::vector<Run>& runs) const {
    const auto counts =
        builder.read_numbers(builder.make_blocks(std::ssize(pairs), [&](Index i, Step& step) {
          auto& [a, b, ends] = pairs[i];
          ends = step.make_block(ElementType::int64, left_->tiles[a].count);
          BlockPtr total = step.make_block(ElementType::int64, 1);
          const problems::CountProducts problem{left_->tiles[a].shape(), right_->tiles[b].shape()};
          step.add(step.kernels().call(target.type, problem),
                   {builder.input(0).block(a, step), builder.input(2).block(b, step)},
                   {ends, total});
          return total;
        }));
    const Index capacity = run_capacity(builder.engine());
    std::vector<std::pair<const Pair*, Span>> lots;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      for (Index first = 0; first < counts[i][0]; first += capacity) {
        lots.emplace_back(&pairs[i], Span{first, std::min(counts[i][0], first + capacity)});
      }
    }
    in_waves(builder.engine(), std::ssize(lots), [&](Span wave) {
      std::vector<Run> listed(wave.size());
      builder.sweep(wave, std::ssize(lots), [&](Index lot, Step& step) {
        listed[lot - wave.begin] = list_lot(builder, *lots[lot].first, lots[lot].second, step);
      });
      if (may_meet_) return add_combined(builder, std::move(listed), runs);
      std::ranges::move(listed, std::back_inserter(runs));
    });
  }

  Run list_lot(const Operands& operands, const Pair& pair, Span products, Step& step) const {
    const auto& [a, b, ends] = pair;
    Run run = new_run(step, target.type, products.size());
    const problems::ListProducts problem{left_->tiles[a].shape(), right_->tiles[b].shape(),
                                         products.begin, run.count, target.cols};
    step.add(step.kernels().call(target.type, problem),
             {operands.input(0).block(a, step), operands.input(1).block(a, step),
              operands.input(2).block(b, step), operands.input(3).block(b, step), ends},
             {run.keys, run.values});
    if (!may_meet_) return run;
    const problems::SortRun order{.count = run.count, .limit = target.rows * target.cols};
    return sorted(step, target.type, std::move(run), order);
  }

  LayoutPtr left_, right_;
  bool may_meet_;
  std::vector<Pair> pairs_;
};

/// Its runs are added up apart, so they must not be rounded to `float` in between.
Handle sum_products(const Tiles& left, const Tiles& right) {
  const Tiles sums(
      Expansion::of(widened(left), widened(right), Expansion::Products::may_meet).node);
  return converted(sums, left.type()).matrix();
}

/// In `double`, as the other methods are: the density of an operand must not decide the accuracy.
Handle multiply_by_blas(const Handle& left, const Handle& right) {
  const auto operand = [](const Handle& matrix) {
    if (!is_sparse(matrix)) return make_cast(matrix, ElementType::float64);
    return Handle{widened(Tiles(matrix.node)).dense().node, matrix.transposed};
  };
  return make_cast(make_product(operand(left), operand(right)), left.node->type());
}

}  // namespace

Handle matmul(const Handle& left, const Handle& right) {
  std::ignore = make_product(as_dense(left), as_dense(right));  // It checks the shapes.
  if (is_sparse(left) && is_sparse(right)) {
    if (density_of(left) * density_of(right) >= sparse_by_sparse_share &&
        std::min(rows(left), cols(right)) >= fewest_blas_columns && is_finite(left) &&
        is_finite(right)) {
      return sparsify(multiply_by_blas(left, right));
    }
    return sum_products(upright(left), upright(right));
  }
  const bool on_left = is_sparse(left);
  const Handle sparse = on_left ? left : make_transpose(right);
  const Handle dense = on_left ? right : make_transpose(left);
  if (density_of(sparse) >= dense_by_dense_share && cols(dense) >= fewest_blas_columns &&
      is_finite(dense)) {
    return multiply_by_blas(left, right);
  }
  Handle result = multiply(upright(sparse), dense);
  return on_left ? result : make_transpose(std::move(result));
}

Handle take_rows(const Handle& matrix, const Handle& indices) {
  constexpr auto distinct = Expansion::Products::are_distinct;
  const ElementType type = matrix.node->type();
  // Many of the stored columns are picked in one pass. For a few, the transpose soon pays, since it
  // is kept for later calls.
  if (matrix.transposed && 16 * rows(indices) >= rows(matrix)) {
    const Tiles choices(members_of(indices, rows(matrix), type).node);
    return make_transpose(Expansion::of(Tiles(matrix.node), choices, distinct));
  }
  const Tiles choices(sparse::one_hot(indices, rows(matrix), type).node);
  return Expansion::of(choices, upright(matrix), distinct);
}

Handle sum_by_group(const Handle& matrix, const Handle& groups, Index count) {
  return sum_products(Tiles(members_of(groups, count, matrix.node->type()).node), upright(matrix));
}

}  // namespace spillway::runtime::sparse
