// Reductions of cells that are very large, very small or very close together.
#include <cmath>
#include <spillway/nn.hpp>
#include <vector>

#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

SPILLWAY_SUITE(ExtremeCells, all_configurations());

/// `reduce` gives `wanted` for a column, dense or sparse, whichever way it lies in a matrix.
template <Real T, class Reduce>
void expect_in_every_form(const Matrix<T>& column, Reduce reduce, Cell wanted,
                          Tolerance tolerance = {}) {
  for (const Matrix<T>& x : {column, column.to_sparse()}) {
    SCOPED_TRACE(x.is_sparse() ? "sparse" : "dense");
    EXPECT_TRUE(matches(reduce(x, Axis::whole), scalar(wanted), tolerance));
    EXPECT_TRUE(matches(reduce(hstack({x, x}), per_col), HostMatrix(1, 2, wanted), tolerance));
    EXPECT_TRUE(
        matches(reduce(vstack({x.t(), x.t()}), per_row), HostMatrix(2, 1, wanted), tolerance));
  }
}

constexpr auto variance_on = [](const auto& x, Axis axis) { return var(x, axis); };
constexpr auto product_on = [](const auto& x, Axis axis) { return prod(x, axis); };
constexpr auto logsumexp_on = [](const auto& x, Axis axis) { return logsumexp(x, axis); };

TEST_P(ExtremeCells, EqualCellsHaveNoVariance) {
  expect_in_every_form(rt().full<float>(3000, 1, 1e9F), variance_on, 0);
  expect_in_every_form(rt().full<double>(10, 1, 4321987654.123457), variance_on, 0);
  expect_in_every_form(rt().full<double>(700, 1, -1.1e308), variance_on, 0);
}

TEST_P(ExtremeCells, VarianceSurvivesAnOffsetInEveryForm) {
  const auto thirds = mod(rt().arange<double>(3000), 3);
  expect_in_every_form(thirds + 0x1p52, variance_on, 2.0L / 3, {.relative = 1e-13});
  expect_in_every_form(thirds, variance_on, 2.0L / 3, {.relative = 1e-13});
  expect_in_every_form((thirds + 0x1p23).cast<float>(), variance_on, 2.0F / 3);
  // The squares are beyond `float`, but the variance is not.
  const auto one_large = (rt().arange<float>(1024) == 7) * 0x1p66F;
  expect_in_every_form(one_large, variance_on, 0x1p112L * 1023, {.relative = epsilon<float>});
}

TEST_P(ExtremeCells, AProductWithAZeroIsZero) {
  const auto counting = rt().arange<double>(1000);
  expect_in_every_form(counting, product_on, 0);
  expect_in_every_form(999 - counting, product_on, 0);
  expect_in_every_form(counting.cast<float>(), product_on, 0);
  EXPECT_TRUE(matches(cumprod(counting, per_col), HostMatrix(1000, 1)));
  // A zero that is stored.
  EXPECT_EQ(prod((counting + 1).to_sparse() * (counting > 0)).item(), 0);
}

TEST_P(ExtremeCells, OnlyAProductsResultLeavesTheRange) {
  const auto place = rt().arange<double>(6000);
  const auto up = rt().full<double>(1, 1, 0x1p100);
  for (const auto& rises : {place < 3000, place >= 3000, mod(place, 2)}) {
    const auto factors = where(rises, up, 1 / up) * where(place == 77, -3 * up / up, 1);
    expect_in_every_form(factors, product_on, -3);
    expect_in_every_form(factors.cast<float>(), product_on, -3);
  }
  expect_in_every_form(place + 1, product_on, infinity);
  expect_in_every_form(1 / (place + 1), product_on, 0);
  expect_in_every_form(upload(table({{0x3p-1074}, {0x1p-2}, {0x1p1000}})), product_on, 0x3p-76);
}

TEST_P(ExtremeCells, EachRunningProductIsItsOwn) {
  constexpr Index length = 9000;
  const HostMatrix factors =
      tabulate(length, 2, [](Index i, Index /*j*/) { return i < length / 2 ? 0x1p100 : 0x1p-100; });
  const auto products = [&](int most_steps) {
    return tabulate(length, 2, [&](Index i, Index /*j*/) {
      const auto steps = static_cast<int>(std::min(i + 1, length - 1 - i));
      return steps > most_steps ? infinity : std::ldexp(Cell{1}, 100 * steps);
    });
  };
  EXPECT_TRUE(matches(cumprod(upload(factors), per_col), products(10)));
  EXPECT_TRUE(matches(cumprod(upload(reference::transpose(factors)), per_row).t(), products(10)));
  EXPECT_TRUE(matches(cumprod(upload<float>(factors), per_col), products(1)));
  EXPECT_EQ(cumprod(1 / upload(factors), Axis::whole).at(length - 1, 1), 1);
}

TEST_P(ExtremeCells, InfinityAndNanSpreadThroughProducts) {
  const auto column = [&](Cell first, Cell last) {
    HostMatrix cells(1500, 1, 0.25);
    cells(0, 0) = first;
    cells(1499, 0) = last;
    return upload(cells);
  };
  expect_in_every_form(column(-1, infinity), product_on, -infinity);
  expect_in_every_form(column(0, infinity), product_on, not_a_number);
  expect_in_every_form(column(not_a_number, 0), product_on, not_a_number);
  EXPECT_TRUE(matches(cumprod(upload(table({{infinity, -2, 0, 1}})), per_row),
                      table({{infinity, -infinity, not_a_number, not_a_number}})));
}

TEST_P(ExtremeCells, LogsumexpKeepsCellsFarBelowTheHighest) {
  const Cell small = std::exp(Cell{-50});
  const Tolerance close{.relative = function_ulps * epsilon<double>};
  const auto expect = [&](const HostMatrix& row, Cell wanted) {
    expect_in_every_form(upload(reference::transpose(row)), logsumexp_on, wanted, close);
  };
  expect(table({{-50, 0}}), small);
  expect(table({{-50, 0, -infinity, -50}}), 2 * small);
  expect(table({{0, -50, 0, 0}}), std::log(Cell{3}));
  expect(table({{infinity, 1, infinity, -infinity}}), infinity);
  expect(table({{-infinity, -infinity}}), -infinity);
  expect(table({{infinity, not_a_number}}), not_a_number);
  EXPECT_TRUE(matches(logsumexp(upload<float>(table({{-50, 0}}))), scalar(small),
                      {.relative = function_ulps * epsilon<float>}));
}

TEST_P(ExtremeCells, AConfidentAnswerStillHasALossAndAGradient) {
  const Cell small = std::exp(Cell{-50});
  const Tolerance close{.relative = function_ulps * epsilon<double>};
  const auto logits = upload(table({{950, 1000}}));
  const auto right = rt().full<Index>(1, 1, 1);
  EXPECT_TRUE(matches(nn::softmax_cross_entropy(logits, right), scalar(small), close));
  EXPECT_TRUE(
      matches(nn::softmax_cross_entropy_backward(logits, right), table({{small, -small}}), close));
  EXPECT_TRUE(matches(nn::softmax_cross_entropy(logits, right - 1), scalar(50), close));
}

}  // namespace
}  // namespace spillway::test
