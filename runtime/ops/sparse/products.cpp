// Products with a sparse operand. The method follows from the shapes and the counts of entries.
#include <algorithm>
#include <bit>

#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/sparse/operations.hpp"
#include "runtime/ops/sparse/runs.hpp"

namespace spillway::runtime::sparse {
namespace {

using detail::cols;
using detail::rows;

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
  const Handle cells = as_dense({matrix.node});
  const Handle zeros = apply(Operation::multiply, cells, number_like(cells, 0));
  return detail::count_nonzero(is_sparse(matrix) ? sample(zeros, Tiles(matrix.node)) : zeros) == 0;
}

/// Two tiles whose entries may meet.
struct Pair {
  Index left, right;
  BlockPtr ends{};
};

/// Lists every product of two entries, a run at a time, and adds up each run before the next wave.
class Expansion {
 public:
  Expansion(Tiles left, Tiles right)
      : left_(std::move(left)),
        right_(std::move(right)),
        runs_{left_.node->engine(), left_.node->type(), left_.rows(), right_.cols()} {}

  Handle run() {
    std::vector<Pair> pairs;
    for (Index i = 0; i < left_.count(); ++i) {
      for (Index j = 0; j < right_.count(); ++j) {
        if (left_[i].rect.cols.overlap(right_[j].rect.rows).size() > 0) pairs.push_back({i, j});
      }
    }
    in_waves(*runs_.engine, std::ssize(pairs),
             [&](Span wave) { expand({pairs.begin() + wave.begin, pairs.begin() + wave.end}); });
    return runs_.assemble();
  }

 private:
  void expand(std::vector<Pair> pairs) {
    Engine& engine = *runs_.engine;
    Blocks totals(pairs.size());
    sweep(engine, {0, std::ssize(pairs)}, std::ssize(pairs), [&](Index i, Step& step) {
      auto& [a, b, ends] = pairs[i];
      ends = step.make_block(ElementType::int64, left_[a].count);
      totals[i] = step.make_block(ElementType::int64, 1);
      add_task(step, runs_.type, problems::CountProducts{left_[a].shape(), right_[b].shape()},
               {left_.pattern(a), right_.pattern(b)}, {ends, totals[i]});
    });
    std::vector<std::pair<const Pair*, Span>> lots;
    const auto counts = read_numbers(engine, totals);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      for (Index first = 0; first < counts[i][0]; first += runs_.capacity()) {
        lots.emplace_back(&pairs[i], Span{first, std::min(counts[i][0], first + runs_.capacity())});
      }
    }
    in_waves(engine, std::ssize(lots), [&](Span wave) {
      std::vector<Run> listed(wave.size());
      sweep(engine, wave, std::ssize(lots), [&](Index lot, Step& step) {
        listed[lot - wave.begin] = list(step, *lots[lot].first, lots[lot].second);
      });
      runs_.add_combined(std::move(listed));
    });
  }

  Run list(Step& step, const Pair& pair, Span products) const {
    const auto& [a, b, ends] = pair;
    Run run = new_run(step, runs_.type, products.size());
    add_task(step, runs_.type,
             problems::ListProducts{left_[a].shape(), right_[b].shape(), products.begin, run.count,
                                    runs_.cols},
             {left_.pattern(a), left_.values(a), right_.pattern(b), right_.values(b), ends},
             {run.keys, run.values});
    const problems::SortRun order{.count = run.count, .limit = runs_.rows * runs_.cols};
    return sorted(step, runs_.type, std::move(run), order);
  }

  Tiles left_, right_;
  Runs runs_;
};

/// Its runs are added up apart, so they must not be rounded to `float` in between.
Handle sum_products(const Tiles& left, const Tiles& right) {
  const Tiles sums(Expansion(widened(left), widened(right)).run().node);
  return {converted(sums, left.node->type()).node};
}

/// In `double`, as the other methods are: the density of an operand must not decide the accuracy.
Handle multiply_by_blas(const Handle& left, const Handle& right) {
  const auto operand = [](const Handle& matrix) {
    if (!is_sparse(matrix)) return make_cast(matrix, ElementType::float64);
    return as_dense({widened(Tiles(matrix.node)).node, matrix.transposed});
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

Handle take_rows(const Handle& matrix, const Handle& rows) {
  const Engine& engine = *matrix.node->engine();
  // With a panel for each band of a dense matrix's blocks, only those that are named are touched.
  const auto band =
      static_cast<Index>(std::bit_ceil<std::uint64_t>(layout_of(matrix).rows.longest()));
  const Index side = is_sparse(matrix) ? 0 : std::min(band, longest_side(engine));
  const Tiles choices(one_hot(rows, detail::rows(matrix), matrix.node->type(), side).node);
  return is_sparse(matrix) ? Expansion(choices, upright(matrix)).run()
                           : select_rows(choices, matrix);
}

Handle sum_by_group(const Handle& matrix, const Handle& groups, Index count) {
  const Tiles members =
      upright(make_transpose(sparse::one_hot(groups, count, matrix.node->type())));
  return is_sparse(matrix) ? sum_products(members, upright(matrix)) : multiply(members, matrix);
}

}  // namespace spillway::runtime::sparse
