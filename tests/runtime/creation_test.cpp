// Making matrices and reading them back.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string>
#include <vector>

#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

SPILLWAY_SUITE(Creation, all_configurations());

TEST_P(Creation, ConstantsFillEveryCell) {
  EXPECT_TRUE(identical(rt().zeros<double>(70, 45), HostMatrix(70, 45)));
  EXPECT_TRUE(identical(rt().full<double>(70, 45, -0.0), HostMatrix(70, 45, -0.0)));
  EXPECT_TRUE(identical(rt().full<float>(301, 7, 0.1F), HostMatrix(301, 7, 0.1F)));
  EXPECT_TRUE(
      identical(rt().full<Index>(301, 7, highest_index), HostMatrix(301, 7, highest_index)));
}

TEST_P(Creation, IdentityHasOnesOnItsDiagonal) {
  const HostMatrix wanted = reference::diag(HostMatrix(70, 1, 1));
  EXPECT_TRUE(identical(rt().identity<double>(70), wanted));
  EXPECT_TRUE(identical(rt().identity<Index>(70), wanted));
  EXPECT_TRUE(identical(rt().identity<double>(70).slice({9, 60}, {3, 70}).t(),
                        reference::transpose(reference::slice(wanted, {9, 60}, {3, 70}))));
  EXPECT_EQ(rt().identity<float>(1).item(), 1);
}

TEST_P(Creation, ArangeCountsDownAColumn) {
  EXPECT_TRUE(identical(rt().arange<float>(2500), numbered(2500, 1)));
  EXPECT_TRUE(identical(rt().arange<double>(2500).t(), numbered(1, 2500)));
  EXPECT_TRUE(identical(rt().arange<Index>(2500).slice({700, 2001}),
                        reference::slice(numbered(2500, 1), {700, 2001})));
}

TEST_P(Creation, HostCellsComeBackUnchanged) {
  for (const auto [rows, cols] :
       std::array<Extents, 6>{{{1, 1}, {1, 1300}, {1300, 1}, {301, 7}, {64, 64}, {70, 45}}}) {
    const HostMatrix host = numbered(rows, cols);
    EXPECT_TRUE(identical(upload<float>(host), host));
    EXPECT_TRUE(identical(upload<double>(host), host));
    EXPECT_TRUE(identical(upload<Index>(host), host));
  }
}

TEST_P(Creation, FromHostIsDoneWithItsSourceOnReturn) {
  std::vector<double> cells(5000, 3);
  const Matrix<double> matrix = rt().from_host<double>(500, 10, cells);
  std::ranges::fill(cells, -1);
  EXPECT_TRUE(identical(matrix, HostMatrix(500, 10, 3)));
}

TEST_P(Creation, FromRowsIsRowMajor) {
  const Matrix<Index> matrix = rt().from_rows<Index>({{1, 2, 3}, {4, 5, lowest_index}});
  EXPECT_EQ(matrix.rows(), 2);
  EXPECT_EQ(matrix.cols(), 3);
  EXPECT_EQ(matrix.to_vector(), (std::vector<Index>{1, 2, 3, 4, 5, lowest_index}));
}

TEST_P(Creation, ExtentsMayBeZero) {
  for (const auto [rows, cols] : std::array<Extents, 3>{{{0, 0}, {0, 5}, {5, 0}}}) {
    const HostMatrix none(rows, cols);
    EXPECT_TRUE(matches(rt().zeros<float>(rows, cols), none));
    EXPECT_TRUE(matches(rt().random_normal<double>(rows, cols, 1), none));
    EXPECT_TRUE(matches(upload(none), none));
    EXPECT_EQ(upload(none).nnz(), 0);
  }
  EXPECT_TRUE(matches(rt().identity<double>(0), HostMatrix(0, 0)));
  EXPECT_TRUE(matches(rt().arange<Index>(0), HostMatrix(0, 1)));
  EXPECT_TRUE(matches(rt().from_rows<double>({}), HostMatrix(0, 0)));
}

SPILLWAY_SUITE(RandomNumbers, all_configurations());

TEST_P(RandomNumbers, ACellDependsOnSeedRowAndColumnAlone) {
  for (const auto make : {&Runtime::random_uniform<double>, &Runtime::random_normal<double>}) {
    const HostMatrix large = download((rt().*make)(150, 45, 7));
    EXPECT_TRUE(identical((rt().*make)(101, 7, 7), reference::slice(large, {0, 101}, {0, 7})));
    EXPECT_TRUE(identical((rt().*make)(200, 90, 7).slice({33, 134}, {5, 12}),
                          reference::slice(large, {33, 134}, {5, 12})));
    EXPECT_TRUE(identical((rt().*make)(7, 45, 7).t(),
                          reference::transpose(reference::slice(large, {0, 7}))));
  }
}

TEST_P(RandomNumbers, NoCellRepeatsWithinOrAcrossSeeds) {
  std::vector<double> cells;
  for (const std::uint64_t seed : {0ULL, 1ULL, 2ULL, 1ULL << 32U, 1ULL << 63U}) {
    const std::vector<double> more = rt().random_uniform<double>(150, 45, seed).to_vector();
    cells.insert(cells.end(), more.begin(), more.end());
  }
  std::ranges::sort(cells);
  EXPECT_TRUE(std::ranges::adjacent_find(cells) == cells.end());
}

// Allows five standard errors, given the standard deviation of one term.
testing::AssertionResult has_mean(const HostMatrix& terms, Cell wanted, Cell deviation) {
  const auto n = static_cast<Cell>(terms.cells().size());
  return matches(reference::mean(terms), scalar(wanted),
                 {.absolute = 5 * deviation / std::sqrt(n)});
}

TEST_P(RandomNumbers, UniformHasItsRangeAndMoments) {
  const HostMatrix u = download(rt().random_uniform<float>(2000, 45, 3));
  EXPECT_GE(reference::min(u)(0, 0), 0);
  EXPECT_LT(reference::max(u)(0, 0), 1);
  EXPECT_TRUE(has_mean(u, 1.0L / 2, std::sqrt(1.0L / 12)));
  EXPECT_TRUE(has_mean(u * u, 1.0L / 3, std::sqrt(4.0L / 45)));
}

TEST_P(RandomNumbers, NormalHasItsMomentsAndUncorrelatedNeighbours) {
  const HostMatrix z = download(rt().random_normal<double>(2000, 45, 4));
  EXPECT_TRUE(has_mean(z, 0, 1));
  EXPECT_TRUE(has_mean(z * z, 1, std::numbers::sqrt2));
  EXPECT_TRUE(has_mean(z * z * z * z, 3, std::sqrt(96.0L)));
  EXPECT_TRUE(has_mean(reference::slice(z, {0, 1999}) * reference::slice(z, {1, 2000}), 0, 1));
  EXPECT_TRUE(
      has_mean(reference::slice(z, all, {0, 44}) * reference::slice(z, all, {1, 45}), 0, 1));
}

TEST_P(RandomNumbers, FloatIsDoubleNarrowed) {
  const Tolerance one_rounding{.relative = epsilon<float>, .absolute = epsilon<float>};
  EXPECT_TRUE(matches(rt().random_uniform<float>(150, 45, 5),
                      download(rt().random_uniform<double>(150, 45, 5)), one_rounding));
  EXPECT_TRUE(matches(rt().random_normal<float>(150, 45, 5),
                      download(rt().random_normal<double>(150, 45, 5)), one_rounding));
}

template <Real T>
void expect_same_numbers(Runtime& a, Runtime& b) {
  EXPECT_TRUE(
      identical(a.random_uniform<T>(2000, 45, 6), download(b.random_uniform<T>(2000, 45, 6))));
  EXPECT_TRUE(
      identical(a.random_normal<T>(2000, 45, 6), download(b.random_normal<T>(2000, 45, 6))));
}

TEST_P(RandomNumbers, AreThoseOfTheCpuBitForBit) {
  Runtime cpu(
      standalone({.devices = "cpu", .split = 1, .device_memory = 64_MiB, .block_size = 64_KiB}));
  expect_same_numbers<float>(rt(), cpu);
  expect_same_numbers<double>(rt(), cpu);
}

SPILLWAY_SUITE(Reads, all_configurations());

TEST_P(Reads, AtFindsCellsInEveryBlock) {
  const Matrix<Index> matrix = upload<Index>(numbered(70, 45));
  for (const Index row : {0, 15, 16, 31, 32, 69}) {
    for (const Index col : {0, 15, 16, 31, 32, 44}) {
      EXPECT_EQ(matrix.at(row, col), row * 45 + col);
      EXPECT_EQ(matrix.t().at(col, row), row * 45 + col);
    }
  }
}

TEST_P(Reads, ComputePendingWork) {
  const Matrix<double> matrix = upload(numbered(301, 7));
  EXPECT_EQ((matrix + matrix).at(300, 2), 4204);
  EXPECT_EQ(matrix.slice({200, 201}, {3, 4}).item(), 1403);
}

TEST_P(Reads, NnzCountsNanButNotNegativeZero) {
  HostMatrix host(301, 7);
  host(0, 0) = 1;
  host(100, 3) = not_a_number;
  host(200, 4) = -0.0;
  host(300, 6) = std::numeric_limits<double>::denorm_min();
  EXPECT_EQ(upload(host).nnz(), 3);
  EXPECT_EQ(upload<Index>(numbered(301, 7)).t().nnz(), 301 * 7 - 1);
}

TEST_P(Reads, ToStringGivesTheShapeAndThenTheRows) {
  const std::string text = to_string(rt().from_rows<double>({{1.5, 2, 3}, {4, 5, -6.25}}));
  EXPECT_TRUE(text.starts_with("2 x 3 double\n")) << text;
  const std::size_t second_row = text.find('\n', text.find("1.5"));
  ASSERT_NE(second_row, std::string::npos) << text;
  EXPECT_NE(text.find("-6.25", second_row), std::string::npos) << text;
  EXPECT_EQ(text.find("..."), std::string::npos) << text;

  EXPECT_TRUE(to_string(rt().zeros<float>(0, 4)).starts_with("0 x 4 float"));
  EXPECT_NE(to_string(rt().from_rows<Index>({{highest_index}})).find("9223372036854775807"),
            std::string::npos);
}

TEST_P(Reads, ToStringElidesTheMiddleOfALargeMatrix) {
  const std::string text = to_string(upload(numbered(200, 100)));
  EXPECT_TRUE(text.starts_with("200 x 100 double\n")) << text;
  EXPECT_NE(text.find("..."), std::string::npos) << text;
  EXPECT_NE(text.find("19999"), std::string::npos) << text;
  EXPECT_EQ(text.find("10050"), std::string::npos) << text;
}

}  // namespace
}  // namespace spillway::test
