#include <cmath>
#include <cstdint>
#include <vector>

#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;

SPILLWAY_SUITE(FusedResults, all_configurations());

TEST_P(FusedResults, RidgeStep) {
  for (const Extents extents : {Extents{301, 7}, Extents{70, 45}}) {
    const HostMatrix host = random_integers(extents.rows, extents.cols, Seed{1});
    const HostMatrix direction = random_integers(extents.cols, 1, Seed{2});
    const Doubles x = upload(host);
    const Doubles p = upload(direction);
    EXPECT_TRUE(
        matches(matmul(x.t(), matmul(x, p)) + 10 * p,
                reference::matmul(reference::transpose(host), reference::matmul(host, direction)) +
                    scalar(10) * direction));
  }
}

TEST_P(FusedResults, LogisticGradient) {
  for (const Extents extents : {Extents{301, 7}, Extents{70, 45}}) {
    const auto [rows, cols] = extents;
    const HostMatrix host = random_matrix(rows, cols, Seed{3});
    const HostMatrix w = random_matrix(cols, 1, Seed{4});
    const HostMatrix y = random_integers(rows, 1, Seed{5}, 0, 1);
    const HostMatrix residual = reference::sigmoid(reference::matmul(host, w)) - y;
    const Doubles x = upload(host);
    EXPECT_TRUE(matches(matmul(x.t(), sigmoid(matmul(x, upload(w))) - upload(y)),
                        reference::matmul(reference::transpose(host), residual),
                        rounding_tolerance<double>(cols * cols + function_ulps + rows, rows)));
  }
}

TEST_P(FusedResults, SoftmaxOfRows) {
  for (const Extents extents : {Extents{301, 7}, Extents{70, 45}}) {
    // Without the shift, exp would overflow.
    const HostMatrix host = random_matrix(extents.rows, extents.cols, Seed{6}, 1000, 1010);
    const HostMatrix powers = reference::exp(host - reference::max(host, per_row));
    const Doubles x = upload(host);
    Doubles softmax = exp(x - max(x, per_row));
    softmax /= sum(softmax, per_row);
    EXPECT_TRUE(matches(softmax, powers / reference::sum(powers, per_row),
                        rounding_tolerance<double>(extents.cols + 2 * function_ulps, 1)));
  }
}

TEST_P(FusedResults, RowWorkBetweenProductsWithSmallMatrices) {
  const HostMatrix host = random_integers(301, 7, Seed{7});
  const HostMatrix w = random_integers(7, 3, Seed{8});
  const HostMatrix scores = reference::matmul(host, w);
  const HostMatrix margins = scores - reference::max(scores, per_row);
  const Doubles x = upload(host);
  Doubles z = matmul(x, upload(w));
  z -= max(z, per_row);
  z = matmul(x.t(), z);
  EXPECT_TRUE(matches(z, reference::matmul(reference::transpose(host), margins)));
}

TEST_P(FusedResults, ColumnAndWholeReductionsFeedEveryRow) {
  const HostMatrix host = random_integers(301, 7, Seed{9});
  const HostMatrix centred = host - reference::sum(host, per_col);
  const Doubles x = upload(host);
  EXPECT_TRUE(matches(sum((x - sum(x, per_col)) * max(x), per_row),
                      reference::sum(centred * reference::max(host), per_row)));
}

TEST_P(FusedResults, ReductionsSeeBroadcastCells) {
  const HostMatrix column = random_integers(70, 1, Seed{10});
  const HostMatrix row = random_integers(1, 45, Seed{11});
  for (const Axis axis : {Axis::whole, per_row, per_col}) {
    EXPECT_TRUE(
        matches(sum(upload(column) + upload(row), axis), reference::sum(column + row, axis)));
  }
}

TEST_P(FusedResults, AProductThatIsSummedCanHaveOtherUses) {
  const HostMatrix host = random_integers(71, 45, Seed{1});
  const HostMatrix weights = random_integers(71, 1, Seed{2});
  const Doubles x = upload(host);
  const Doubles w = upload(weights);
  const Doubles scaled = w * x;
  const Doubles by_col = sum(scaled, per_col);
  const Doubles by_row = sum(scaled * (w - x), per_row);
  const Doubles tripled = sum(3 * x, per_col);
  eval(scaled, by_col, by_row, tripled);
  EXPECT_TRUE(matches(scaled, weights * host));
  EXPECT_TRUE(matches(by_col, reference::sum(weights * host, per_col)));
  EXPECT_TRUE(matches(by_row, reference::sum(weights * host * (weights - host), per_row)));
  EXPECT_TRUE(matches(tripled, reference::sum(scalar(3) * host, per_col)));
}

TEST_P(FusedResults, HeldIntermediatesCanBeReadLater) {
  const HostMatrix host = random_integers(301, 7, Seed{12});
  const HostMatrix squares = (host + scalar(1)) * (host + scalar(1));
  const Doubles shifted = upload(host) + 1;
  const Doubles squared = shifted * shifted;
  for (int pass = 0; pass < 3; ++pass) EXPECT_TRUE(matches(sum(squared), reference::sum(squares)));
  EXPECT_TRUE(matches(squared, squares));
  EXPECT_TRUE(matches(shifted, host + scalar(1)));
}

TEST_P(FusedResults, AnUpdateLeavesHeldInputsAlone) {
  const HostMatrix host = numbered(301, 7);
  Doubles x = upload(host).eval();
  const Doubles pending_slice = x.slice({5, 200});
  for (int step = 0; step < 3; ++step) x = (x + 1).eval();
  EXPECT_TRUE(matches(x, host + scalar(3)));
  EXPECT_TRUE(matches(pending_slice, reference::slice(host, {5, 200})));
}

TEST_P(FusedResults, ResultsOfSeveralTypesAndShapesStartTogether) {
  const HostMatrix host = random_integers(301, 7, Seed{13});
  const Doubles x = upload(host);
  const Matrix<float> doubled = (x + x).cast<float>();
  const Doubles totals = sum(x + x, per_col);
  const Matrix<Index> positions = argmin(x + x, per_row);
  eval(doubled, totals, positions, totals, x.t());
  EXPECT_TRUE(matches(doubled, host + host));
  EXPECT_TRUE(matches(totals, reference::sum(host + host, per_col)));
  EXPECT_TRUE(matches(positions, reference::argmin(host, per_row)));
}

TEST_P(FusedResults, ExpressionsThatOnlyLookAlikeStayApart) {
  const HostMatrix host = numbered(45, 45);
  const Doubles x = upload(host);
  const HostMatrix rows = reference::sum(host, per_row);
  EXPECT_TRUE(matches((x + 1) * (x + 2), (host + scalar(1)) * (host + scalar(2))));
  EXPECT_TRUE(matches(sum(x, per_row) - sum(x, per_col), rows - reference::sum(host, per_col)));
  EXPECT_TRUE(matches(x - sum(x, per_row).t(), host - reference::transpose(rows)));
}

TEST_P(FusedResults, ChainOverFortyInputs) {
  HostMatrix wanted(301, 7);
  Doubles total = rt().zeros<double>(301, 7);
  for (std::uint64_t i = 0; i < 40; ++i) {
    const HostMatrix term = random_integers(301, 7, Seed{i}, -999, 999);
    wanted = term - wanted;
    total = upload(term) - total;
  }
  EXPECT_TRUE(matches(total, wanted));
}

TEST_P(FusedResults, LongChain) {
  HostMatrix wanted = numbered(130, 7);
  Doubles x = upload(wanted);
  for (int step = 0; step < 700; ++step) {
    wanted = scalar(step) - wanted;
    x = step - x;
  }
  EXPECT_TRUE(matches(x, wanted));
}

TEST_P(FusedResults, SharedNodesAreVisitedOnce) {
  // As a tree, this graph has 2^50 leaves.
  Doubles x = upload(numbered(130, 7));
  for (int step = 0; step < 50; ++step) x = x + x;
  EXPECT_TRUE(matches(x, numbered(130, 7) * scalar(0x1p50)));
}

TEST_P(FusedResults, RepeatedStencilOfSlices) {
  HostMatrix host = random_integers(70, 45, Seed{14});
  Doubles grid = upload(host);
  const Range rows{1, 69};
  const Range cols{1, 44};
  for (int sweep = 0; sweep < 6; ++sweep) {
    grid.set(rows, cols,
             grid.slice({0, 68}, cols) + grid.slice({2, 70}, cols) - grid.slice(rows, {0, 43}) -
                 grid.slice(rows, {2, 45}));
    reference::set(host, rows, cols,
                   reference::slice(host, {0, 68}, cols) + reference::slice(host, {2, 70}, cols) -
                       reference::slice(host, rows, {0, 43}) -
                       reference::slice(host, rows, {2, 45}));
  }
  EXPECT_TRUE(matches(grid, host));
}

class FusedCost : public ConfiguredTest {
 protected:
  static constexpr Index rows = Index{1} << 20U;
  static constexpr Index cols = 4;
  static constexpr std::uint64_t column_bytes = rows * sizeof(double);
  static constexpr std::uint64_t blocks = cols * column_bytes / (1_MiB).count;

  [[nodiscard]] Options options() const override {
    Options changed = ConfiguredTest::options();
    changed.block_size = 1_MiB;
    return changed;
  }

  Doubles stored(Index height, Index width, std::uint64_t seed) {
    return rt().random_uniform<double>(height, width, seed).eval();
  }

  // Counts the work of one result, whose inputs are stored.
  Stats cost_of(const Doubles& result) {
    rt().wait();
    rt().reset_stats();
    result.eval();
    rt().wait();
    return rt().stats();
  }

  Stats cost_of_logistic_gradient() {
    const Doubles x = stored(rows, cols, 1);
    const Doubles w = stored(cols, 1, 2);
    const Doubles y = stored(rows, 1, 3);
    const Doubles gradient = matmul(x.t(), sigmoid(matmul(x, w)) - y);
    return cost_of(gradient);
  }
};

INSTANTIATE_TEST_SUITE_P(Api, FusedCost, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(FusedCost, DescribingWorkStartsNothing) {
  const Doubles x = stored(1000, cols, 1);
  rt().wait();
  rt().reset_stats();
  const Doubles pending = sum(exp(matmul(x.t(), x)));
  rt().wait();
  EXPECT_EQ(rt().stats().tasks, 0U);
  EXPECT_GT(cost_of(pending).tasks, 0U);
  EXPECT_EQ(cost_of(pending).tasks, 0U) << "eval keeps its result";
  EXPECT_EQ(cost_of(x.t()).tasks, 0U) << "a transpose moves no data";
}

TEST_P(FusedCost, AReducedChainTakesOnePassAndStoresNothing) {
  const Doubles x = stored(rows, cols, 1);
  const Doubles total = sum(exp(x * x) - 1);
  const Stats cost = cost_of(total);
  EXPECT_LE(cost.tasks, blocks + blocks / 2);
  EXPECT_LT(cost.peak_device_bytes, cols * column_bytes + column_bytes / 2);
}

TEST_P(FusedCost, TheLogisticGradientTakesOnePassAndStoresNoColumn) {
  const Stats cost = cost_of_logistic_gradient();
  EXPECT_LE(cost.tasks, blocks + blocks / 2);
  EXPECT_LT(cost.peak_device_bytes, (cols + 1) * column_bytes + column_bytes / 2);
}

TEST_P(FusedCost, WithoutFusionItTakesSeveralPasses) {
  Options unfused = options();
  unfused.fusion = false;
  restart(unfused);
  EXPECT_GE(cost_of_logistic_gradient().tasks, 2 * blocks);
}

TEST_P(FusedCost, ResultsStartedTogetherShareAPass) {
  const Doubles x = stored(rows, cols, 1);
  const Doubles means = mean(x, per_col);
  const Doubles highest = max(x, per_col);
  rt().wait();
  rt().reset_stats();
  eval(means, highest);
  rt().wait();
  EXPECT_LT(rt().stats().tasks, 2 * blocks);
}

TEST_P(FusedCost, AWideIntermediateNeverExistsWhole) {
  constexpr Bytes budget = 128_MiB;
  constexpr Index period = 61;
  constexpr Index repeats = 1074;
  constexpr Index hidden = 512;
  static_assert(sizeof(double) * period * repeats * hidden > budget.count * 3 / 2);
  Options tight = options();
  tight.device_memory = budget;
  restart(tight);

  // The rows repeat, so that the reference has little to do.
  const HostMatrix part = random_matrix(period, 16, Seed{1});
  const HostMatrix w = random_matrix(16, hidden, Seed{2});
  const Doubles x = upload(reference::vstack(std::vector<HostMatrix>(repeats, part)));
  const Doubles product = matmul(x.t(), tanh(matmul(x, upload(w))));

  const HostMatrix once =
      reference::matmul(reference::transpose(part), reference::tanh(reference::matmul(part, w)));
  const Index roundings = x.cols() * x.cols() + function_ulps + x.rows();
  EXPECT_TRUE(
      matches(product, once * scalar(repeats), rounding_tolerance<double>(roundings, x.rows())));
  EXPECT_LE(rt().stats().peak_device_bytes, budget.count);
  EXPECT_EQ(rt().stats().evictions, 0U);
}

}  // namespace
}  // namespace spillway::test
