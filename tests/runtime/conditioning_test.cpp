// Singular systems fail, and those that are only badly scaled, or very tall, do not.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "tests/support/array_reference.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using testing::HasSubstr;

template <Element T>
std::string numeric_failure_of(const Matrix<T>& value) {
  return failure_of<NumericError>([&] { return value.at(0, 0); });
}

/// Whole numbers of rank n - 1, which `float` holds exactly.
HostMatrix one_rank_short(Index n, std::uint64_t seed, bool symmetric) {
  const HostMatrix left = random_integers(n, n - 1, Seed{seed}, -5, 5);
  return reference::matmul(
      left, symmetric ? reference::transpose(left) : random_integers(n - 1, n, Seed{~seed}, -5, 5));
}

HostMatrix hilbert(Index n) {
  return tabulate(n, n, [](Index row, Index col) { return 1 / static_cast<Cell>(row + col + 1); });
}

/// Symmetric, with a condition number of at most 3.
HostMatrix well_conditioned(Index n) {
  return tabulate(
      n, n, [&](Index row, Index col) -> Cell { return row == col ? 4 * n : (row + col) % 5 - 2; });
}

/// Powers of ten from -`digits` to `digits`, in no order.
HostMatrix wild_scales(Index n, Index digits, std::uint64_t seed) {
  const HostMatrix powers = random_integers(n, 1, Seed{seed}, -digits, digits);
  return tabulate(n, 1, [&](Index row, Index /*col*/) { return std::pow(10.0L, powers(row, 0)); });
}

// On a GPU, the first sides go to the kernel for small solves. With tiny blocks, the later ones
// have several tiles.
constexpr std::array<Index, 6> system_sides{2, 3, 6, 20, 70, 130};

SPILLWAY_SUITE(Conditioning, all_configurations());

TEST_P(Conditioning, ASingularMatrixFailsThoughRoundingLeavesItAPivot) {
  const auto a = upload(table({{1, 3, 9}, {6, 8, 5}, {7, 11, 14}}));
  EXPECT_THAT(numeric_failure_of(solve(a, upload(table({{1}, {2}, {4}})))), HasSubstr("singular"));
  EXPECT_THAT(numeric_failure_of(cholesky(upload(table({{2, 2}, {2, 2}})))),
              testing::ContainsRegex("cholesky: the matrix is (singular|not positive definite)"));
}

template <Real T>
void expect_singular_systems_to_fail(Runtime& rt, Index n, std::uint64_t seed) {
  SCOPED_TRACE(testing::Message() << "side " << n << ", seed " << seed << ", " << sizeof(T)
                                  << " bytes");
  const auto a = upload<T>(rt, one_rank_short(n, seed, false));
  EXPECT_THAT(numeric_failure_of(solve(a, rt.full<T>(n, 1, 1))), HasSubstr("singular"));
  EXPECT_NE(numeric_failure_of(cholesky(upload<T>(rt, one_rank_short(n, seed, true)))), "");
}

TEST_P(Conditioning, SingularMatricesOfWholeNumbersAllFail) {
  for (const Index n : system_sides) {
    for (std::uint64_t seed = 0; seed < (n < 10 ? 30U : 3U); ++seed) {
      expect_singular_systems_to_fail<double>(rt(), n, seed);
      expect_singular_systems_to_fail<float>(rt(), n, seed);
    }
  }
}

TEST_P(Conditioning, IllConditionedMatricesSolveUntilNoDigitIsLeft) {
  const HostMatrix ones(8, 1, 1);
  const auto a = upload(hilbert(8));
  EXPECT_TRUE(
      matches(solve(a, upload(reference::matmul(hilbert(8), ones))), ones, {.relative = 1e-5}));
  const auto l = cholesky(a);
  EXPECT_TRUE(matches(matmul(l, l.t()), hilbert(8), {.relative = 1e-14}));
  EXPECT_THAT(numeric_failure_of(solve(upload<float>(hilbert(8)), upload<float>(ones))),
              HasSubstr("reciprocal condition number"));
  EXPECT_THAT(numeric_failure_of(solve(upload(hilbert(14)), rt().full<double>(14, 1, 1))),
              HasSubstr("singular"));
}

template <Real T>
void expect_scales_not_to_matter(Runtime& rt, Index n, Index digits) {
  SCOPED_TRACE(testing::Message() << "side " << n << ", " << sizeof(T) << " bytes");
  const Tolerance rounding{.relative = 100 * std::numeric_limits<T>::epsilon()};
  const HostMatrix rows = wild_scales(n, digits, 1);
  const HostMatrix cols = wild_scales(n, digits, 2);
  // No cell is 0, so scaling by the largest cells finds the scales again.
  const HostMatrix plain = well_conditioned(n) + scalar(0.5);
  const auto x = solve(upload<T>(rt, rows * plain * reference::transpose(cols)),
                       upload<T>(rt, rows * reference::matmul(plain, HostMatrix(n, 1, 1))));
  EXPECT_TRUE(
      matches(x * upload<T>(rt, cols), HostMatrix(n, 1, 1), {.relative = 100 * rounding.relative}));

  const auto l =
      cholesky(upload<T>(rt, rows * plain * reference::transpose(rows))) / upload<T>(rt, rows);
  EXPECT_TRUE(matches(matmul(l, l.t()), plain, {.absolute = 4 * n * rounding.relative}));
}

TEST_P(Conditioning, BadScalesAreNotSingular) {
  const auto a = upload(table({{1e-150, 0}, {0, 1}}));
  EXPECT_TRUE(
      matches(solve(a, upload(table({{1}, {1}}))), table({{1e150}, {1}}), {.relative = 1e-15}));
  EXPECT_TRUE(matches(cholesky(a), table({{1e-75, 0}, {0, 1}}), {.relative = 1e-15}));
  for (const Index n : system_sides) {
    expect_scales_not_to_matter<double>(rt(), n, 70);
    expect_scales_not_to_matter<float>(rt(), n, 9);
  }
}

/// Among zeros, a row's largest cell says little of its unit.
void expect_units_not_to_matter(Runtime& rt, const HostMatrix& rows, const HostMatrix& cols) {
  const Index n = rows.rows();
  const HostMatrix band = tabulate(n, n, [](Index row, Index col) -> Cell {
    return row == col ? 4 : std::abs(row - col) == 1 ? -1 : 0;
  });
  const HostMatrix wanted = random_matrix(n, 1, Seed{5}, 1, 2);
  const auto x = solve(upload<float>(rt, rows * band * reference::transpose(cols)),
                       upload<float>(rt, rows * reference::matmul(band, wanted)));
  EXPECT_TRUE(matches(x * upload<float>(rt, cols), wanted, {.relative = 16 * epsilon<float>})) << n;
}

TEST_P(Conditioning, UnitsOfRowsOrColumnsCostASparseMatrixNoDigit) {
  for (const Index n : system_sides) {
    const HostMatrix none(n, 1, 1);
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
      const HostMatrix units = wild_scales(n, 6, seed);
      expect_units_not_to_matter(rt(), units, none);
      expect_units_not_to_matter(rt(), none, units);
      expect_units_not_to_matter(rt(), units, units);
    }
  }
  const auto a = upload<float>(table({{1e7, 1, 0}, {1e7, 0, 1}, {0, 1, 1}}));
  EXPECT_TRUE(
      matches(solve(a, rt().full<float>(3, 1, 2)), table({{1e-7}, {1}, {1}}), {.relative = 1e-6}));
}

TEST_P(Conditioning, ScalingTakesNoRightSideOutOfRange) {
  for (const Index n : {2, 130}) {
    const auto last_of = [&](const HostMatrix& corner, const HostMatrix& top) {
      HostMatrix a = reference::identity(n, n);
      HostMatrix b(n, 1);
      reference::set(a, {0, 2}, {0, 2}, corner);
      reference::set(b, {0, 2}, all, top);
      return solve(upload<float>(a), upload<float>(b)).at(1, 0);
    };
    EXPECT_FLOAT_EQ(last_of(table({{1e30, 1}, {1e30, -1}}), table({{1e-20}, {-1e-20}})), 1e-20F);
    EXPECT_FLOAT_EQ(last_of(table({{1e30, 1}, {1e-20, -1e-30}}), table({{0}, {-1e-35}})), 1e-5F);
    EXPECT_FLOAT_EQ(last_of(table({{.4, .4}, {.4, -.4}}), table({{2.4e38}, {0}})), 3e38F);
    EXPECT_FLOAT_EQ(last_of(table({{1, 0}, {0, 1}}), table({{1e20}, {1e-30}})), 1e-30F);
  }
}

TEST_P(Conditioning, TheToleranceIsComparedWithTheReciprocalConditionNumber) {
  for (const Index n : system_sides) {
    SCOPED_TRACE(n);
    // The identity, but for two far cells of 1 - gap. Its condition number is 2 / gap - 1.
    constexpr double gap = 0x1p-20;
    HostMatrix host = reference::identity(n, n);
    host(0, n - 1) = host(n - 1, 0) = 1 - gap;
    const auto a = upload(host);
    const auto b = rt().full<double>(n, 1, 1);
    const SolveOptions strict{.tolerance = 0.6 * gap};
    const SolveOptions lenient{.tolerance = 0.4 * gap};
    EXPECT_THAT(numeric_failure_of(solve(a, b, strict)), HasSubstr("about 4.8e-07"));
    EXPECT_THAT(numeric_failure_of(cholesky(a, strict)), HasSubstr("reciprocal condition number"));
    EXPECT_EQ(solve(a, b, lenient).to_vector(), solve(a, b, {.tolerance = 0}).to_vector());
    EXPECT_EQ(cholesky(a, lenient).to_vector(), cholesky(a, {.tolerance = 0}).to_vector());
  }
}

TEST_P(Conditioning, NoToleranceAllowsInverseIteration) {
  const auto shifted = upload(table({{1, 1}, {1, 1 + 0x1p-52}}));
  const auto start = upload(table({{1}, {0}}));
  EXPECT_THAT(numeric_failure_of(solve(shifted, start)), HasSubstr("`tolerance`"));
  const auto v = solve(shifted, start, {.tolerance = 0});
  EXPECT_TRUE(matches(v / max(v), table({{1}, {-1}}), {.relative = 1e-15}));
  EXPECT_THAT(numeric_failure_of(solve(upload(table({{1, 1}, {1, 1}})), start, {.tolerance = 0})),
              HasSubstr("no pivot in column 1"));
}

TEST_P(Conditioning, ABadToleranceIsRefusedAtTheCall) {
  const auto a = rt().identity<double>(2);
  for (const double bad : {-1e-9, 1.0, std::nan("")}) {
    EXPECT_THROW((void)solve(a, a, {.tolerance = bad}), ArgumentError);
    EXPECT_THROW((void)cholesky(a, {.tolerance = bad}), ArgumentError);
    EXPECT_THROW((void)lstsq(a, a, {.tolerance = bad}), ArgumentError);
  }
}

SPILLWAY_SUITE(TallLeastSquares, default_block_configurations());

template <Real T>
void expect_to_keep_its_rank(Runtime& rt, Index rows, T offset, Cell error) {
  SCOPED_TRACE(testing::Message() << rows << " rows, " << sizeof(T) << " bytes");
  const auto column = (rt.random_normal<T>(rows, 1, 1) + offset).eval();
  const auto a = hstack({rt.full<T>(rows, 1, 1), column});
  EXPECT_TRUE(matches(lstsq(a, 2 * (column - offset)), table({{-2 * Cell{offset}}, {2}}),
                      {.relative = error}));
}

TEST_P(TallLeastSquares, MoreRowsDoNotLoseTheRank) {
  for (const Index rows : {1000, 1'000'000}) {
    expect_to_keep_its_rank<float>(rt(), rows, 1e4F, 1e-2);
    expect_to_keep_its_rank<double>(rt(), rows, 1e13, 2e-2);
  }
}

/// An intercept beside a column for every category. Its sums of equal terms round one way.
template <Real T>
std::string failure_with_every_category(Runtime& rt, Index rows) {
  const auto category = rt.random_integers(rows, 1, 0, 3, 1).cast<T>().eval();
  const auto a = hstack({rt.full<T>(rows, 1, 1), category == 0, category == 1, category == 2});
  return numeric_failure_of(lstsq(a, category));
}

TEST_P(TallLeastSquares, MoreRowsDoNotHideADependentColumn) {
  for (const Index rows : {100, 4096, on_gpu() ? 16'000'000 : 300'000}) {
    EXPECT_THAT(failure_with_every_category<float>(rt(), rows), HasSubstr("column 3 depends"))
        << rows;
    EXPECT_THAT(failure_with_every_category<double>(rt(), rows), HasSubstr("column 3 depends"))
        << rows;
  }
}

TEST_P(TallLeastSquares, TheToleranceSaysHowFarAColumnMustStandOut) {
  const auto a = upload(table({{1, 1}, {0, 1e-6}, {0, 0}}));
  const auto b = upload(table({{2}, {1e-6}, {5}}));
  EXPECT_THAT(numeric_failure_of(lstsq(a, b, {.tolerance = 1e-5})), HasSubstr("column 1 depends"));
  EXPECT_TRUE(matches(lstsq(a, b, {.tolerance = 1e-7}), table({{1}, {1}}), {.relative = 1e-9}));
}

}  // namespace
}  // namespace spillway::test
