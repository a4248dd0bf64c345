#include <array>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>

#include "tests/support/data.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

const char* name_of(Axis axis) {
  return std::array{"whole", "per_row", "per_col"}.at(static_cast<std::size_t>(axis));
}

// Real types accumulate `n` terms in `double`, and round to `T` once.
template <Element T>
Tolerance accumulated(Index n, Cell magnitude) {
  if constexpr (!Real<T>) return {};
  return {.relative = epsilon<T>,
          .absolute = rounding_tolerance<double>(n + 2, magnitude).absolute};
}

template <Element T>
void expect_extremes(const Matrix<T>& matrix, const HostMatrix& host) {
  for (const Axis axis : axes) {
    SCOPED_TRACE(name_of(axis));
    EXPECT_TRUE(matches(min(matrix, axis), reference::min(host, axis)));
    EXPECT_TRUE(matches(max(matrix, axis), reference::max(host, axis)));
    EXPECT_TRUE(matches(argmin(matrix, axis), reference::argmin(host, axis)));
    EXPECT_TRUE(matches(argmax(matrix, axis), reference::argmax(host, axis)));
  }
}

// `magnitude` bounds the finite cells.
template <Element T>
void expect_moments(const Matrix<T>& matrix, const HostMatrix& host, Cell magnitude) {
  for (const Axis axis : axes) {
    SCOPED_TRACE(name_of(axis));
    const Index n = reference::reduced_length(host, axis);
    EXPECT_TRUE(matches(sum(matrix, axis), reference::sum(host, axis),
                        accumulated<T>(n, static_cast<Cell>(n) * magnitude)));
    if constexpr (Real<T>) {
      EXPECT_TRUE(
          matches(mean(matrix, axis), reference::mean(host, axis), accumulated<T>(n, magnitude)));
      for (const Index ddof : {0, 1}) {
        EXPECT_TRUE(matches(var(matrix, axis, ddof), reference::var(host, axis, ddof),
                            accumulated<T>(n, 4 * magnitude * magnitude)));
      }
    }
  }
}

template <Element T>
void expect_products(const Matrix<T>& matrix, const HostMatrix& host) {
  for (const Axis axis : axes) {
    const auto n = static_cast<Cell>(reference::reduced_length(host, axis));
    const Tolerance tolerance{.relative = Real<T> ? epsilon<T> + n * epsilon<double> : 0};
    EXPECT_TRUE(matches(prod(matrix, axis), reference::prod(host, axis), tolerance))
        << name_of(axis);
  }
}

// Cells whose product over any axis stays in range.
template <Element T>
HostMatrix factors(Index rows, Index cols) {
  const HostMatrix signs = random_integers(rows, cols, Seed{3}, 0, 1) * scalar(2) - scalar(1);
  if constexpr (Real<T>) return signs * random_matrix(rows, cols, Seed{4}, 0.95, 1.05);
  return signs * reference::map(numbered(rows, cols),
                                [](Cell i) { return std::fmod(i, 101) == 0 ? 3 : 1; });
}

enum class Stored : unsigned char { upright, transposed };

class Reducing : public ConfiguredTest {
 protected:
  template <Element T>
  void check_all(Index rows, Index cols, Stored stored = Stored::upright) {
    const auto store = [&](const HostMatrix& host) {
      return stored == Stored::upright ? upload<T>(host)
                                       : upload<T>(reference::transpose(host)).t();
    };
    const HostMatrix with_ties = random_integers(rows, cols, Seed{1}, -99, 99);
    expect_extremes(store(with_ties), with_ties);
    const HostMatrix terms = Real<T> ? random_matrix(rows, cols, Seed{2}, -99, 99) : with_ties;
    expect_moments(store(terms), terms, 99);
    expect_products(store(factors<T>(rows, cols)), factors<T>(rows, cols));
  }
};

INSTANTIATE_TEST_SUITE_P(Api, Reducing, testing::ValuesIn(all_configurations()),
                         testing::PrintToStringParamName());

TEST_P(Reducing, FloatPanels) { check_all<float>(301, 7); }
TEST_P(Reducing, DoublePanels) { check_all<double>(301, 7); }
TEST_P(Reducing, IndexPanels) { check_all<Index>(301, 7); }

TEST_P(Reducing, Tiles) {
  check_all<double>(70, 45);
  if (on_gpu()) return;
  check_all<float>(70, 45);
  check_all<Index>(70, 45);
}

TEST_P(Reducing, TransposedInput) {
  check_all<double>(7, 301, Stored::transposed);
  check_all<double>(45, 70, Stored::transposed);
  if (on_gpu()) return;
  check_all<float>(45, 70, Stored::transposed);
  check_all<Index>(45, 70, Stored::transposed);
}

TEST_P(Reducing, Vectors) {
  check_all<double>(1, 1);
  check_all<double>(1300, 1);
  check_all<double>(1, 1300, on_gpu() ? Stored::transposed : Stored::upright);
}

TEST_P(Reducing, SmallCaseWorkedByHand) {
  const Matrix<double> matrix = upload(table({{1, 2, 3, 4, 5, 6, 7}, {3, 2, 1, 0, 9, 9, 1}}));
  EXPECT_EQ(sum(matrix).item(), 53);
  EXPECT_TRUE(matches(prod(matrix, per_row), table({{5040}, {0}})));
  EXPECT_TRUE(matches(mean(matrix, per_col), table({{2, 2, 2, 2, 7, 7.5, 4}})));
  EXPECT_TRUE(matches(var(matrix, per_col), table({{1, 0, 1, 4, 4, 2.25, 9}})));
  EXPECT_TRUE(matches(argmin(matrix, per_col), table({{0, 0, 1, 1, 0, 0, 1}})));
  EXPECT_EQ(argmax(matrix).item(), 11);
  EXPECT_EQ(argmax(matrix.t()).item(), 9);
}

TEST_P(Reducing, TheFirstNanWins) {
  const Matrix<double> matrix =
      upload(table({{2}, {9}, {-4}, {not_a_number}, {7}, {not_a_number}}));
  EXPECT_TRUE(std::isnan(max(matrix).item()));
  EXPECT_TRUE(std::isnan(min(matrix).item()));
  EXPECT_EQ(argmax(matrix).item(), 3);
  EXPECT_EQ(argmin(matrix).item(), 3);
}

TEST_P(Reducing, NanSpreadsAcrossBlocks) {
  HostMatrix host = random_matrix(70, 45, Seed{5});
  // The first in row-major order lies in a later tile than the second.
  host(17, 40) = host(18, 2) = host(18, 44) = host(69, 2) = not_a_number;
  expect_extremes(upload(host), host);
  expect_moments(upload(host), host, 1);
}

TEST_P(Reducing, TiesGiveTheFirstInRowMajorOrder) {
  HostMatrix host(70, 45);
  host(17, 40) = host(18, 2) = host(69, 40) = 1;
  EXPECT_EQ(argmax(upload(host)).item(), 17 * 45 + 40);
  EXPECT_EQ(argmax(upload(host).t()).item(), 2 * 70 + 18);
  expect_extremes(upload(host), host);
}

TEST_P(Reducing, CellsMayEqualTheStartingValue) {
  for (const Cell x : {infinity, -infinity}) {
    const HostMatrix host(301, 7, x);
    expect_extremes(upload(host), host);
    expect_moments(upload(host), host, 0);
  }
  for (const Cell x : {Cell{lowest_index}, Cell{highest_index}}) {
    expect_extremes(upload<Index>(HostMatrix(301, 7, x)), HostMatrix(301, 7, x));
  }
}

TEST_P(Reducing, IndexSumsAndProductsAreExactAndWrap) {
  constexpr std::uint64_t cell = (std::uint64_t{1} << 60U) + 1;
  const Matrix<Index> matrix = upload<Index>(HostMatrix(301, 7, cell));
  std::uint64_t product = 1;
  for (int i = 0; i < 301 * 7; ++i) product *= cell;
  EXPECT_EQ(sum(matrix).item(), static_cast<Index>(cell * 301 * 7));
  EXPECT_EQ(prod(matrix).item(), static_cast<Index>(product));
}

TEST_P(Reducing, FloatCellsAccumulateInDouble) {
  HostMatrix host(301, 7, 1);
  host(0, 0) = 0x1p30;
  host(300, 6) = -0x1p30;
  EXPECT_EQ(sum(upload<float>(host)).item(), 301 * 7 - 2);
}

TEST_P(Reducing, NoCellsGiveTheIdentityOrNan) {
  for (const auto [rows, cols] : std::array<Extents, 3>{{{0, 7}, {7, 0}, {0, 0}}}) {
    const HostMatrix none(rows, cols);
    expect_moments(upload(none), none, 0);
    expect_products(upload(none), none);
  }
  EXPECT_EQ(sum(rt().zeros<Index>(0, 7)).item(), 0);
  EXPECT_EQ(prod(rt().zeros<Index>(0, 7)).item(), 1);
  EXPECT_TRUE(std::isnan(mean(rt().zeros<double>(0, 7)).item()));
  EXPECT_TRUE(matches(min(rt().zeros<double>(0, 7), per_row), HostMatrix(0, 1)));
  EXPECT_TRUE(matches(argmax(rt().zeros<double>(7, 0), per_col), HostMatrix(1, 0)));
}

TEST_P(Reducing, VarianceDividesByZeroWhenDdofUsesUpTheCells) {
  const Matrix<double> matrix = upload(table({{1}, {2}, {3}}));
  EXPECT_EQ(var(matrix, Axis::whole, 3).item(), infinity);
  EXPECT_EQ(var(matrix, Axis::whole, 9).item(), infinity);
}

TEST_P(Reducing, VarianceSurvivesALargeOffset) {
  const Matrix<double> column = upload(numbered(5, 1) + scalar(1e9 + 1));
  EXPECT_DOUBLE_EQ(var(column, Axis::whole, 1).item(), 2.5);
  EXPECT_DOUBLE_EQ(var(column, per_col, 1).item(), 2.5);
  EXPECT_DOUBLE_EQ(var(upload(numbered(1, 5) + scalar(1e9 + 1)), per_row, 1).item(), 2.5);
}

struct Certified {
  std::string data_set;
  Index n = 0;
  double mean = 0;
  double deviation = 0;
};

Certified parse_certified(const std::string& line) {
  Certified values;
  std::istringstream fields(line);
  char comma = 0;
  std::getline(fields, values.data_set, ',');
  fields >> values.n >> comma >> values.mean >> comma >> values.deviation;
  return values;
}

TEST_P(Reducing, NumAccSetsGiveTheirCertifiedValues) {
  const auto certified = data_file("nist/certified_univariate.csv");
  if (!certified) GTEST_SKIP() << "needs NIST's data sets: set SPILLWAY_TEST_DATA";
  std::ifstream lines(*certified);
  std::string line;
  std::getline(lines, line);  // the header
  int checked = 0;
  for (; std::getline(lines, line); ++checked) {
    SCOPED_TRACE(line);
    const Certified wanted = parse_certified(line);
    const Matrix<double> y =
        rt().read<double>(certified->parent_path() / (wanted.data_set + ".csv"));
    ASSERT_EQ(y.rows(), wanted.n);

    // Rounding the decimal inputs alone can move both figures by half of `spacing`.
    const double spacing = std::numeric_limits<double>::epsilon() * wanted.mean;
    const double growth = 4 * std::sqrt(static_cast<double>(wanted.n));
    const double summation = growth * std::numeric_limits<double>::epsilon();
    for (const Axis axis : {Axis::whole, per_col}) {
      EXPECT_NEAR(mean(y, axis).item(), wanted.mean, spacing + summation * wanted.mean);
      EXPECT_NEAR(std::sqrt(var(y, axis, 1).item()), wanted.deviation,
                  spacing + summation * wanted.deviation);
    }
  }
  EXPECT_EQ(checked, 4);
}

SPILLWAY_SUITE(IdleDevices, back_ends());

TEST_P(IdleDevices, AddNothingToAReduction) {
  restart_with_split(8);
  // All cells have one sign, so that a stray 0 would be a minimum or a maximum.
  for (const Cell sign : {1, -1}) {
    for (const Index rows : {3, 130}) {
      const HostMatrix host = random_matrix(rows, 7, Seed{6}, 1, 1.1) * scalar(sign);
      expect_extremes(upload(host), host);
      expect_moments(upload(host), host, 1.1);
      expect_products(upload(host), host);
    }
  }
}

TEST_P(IdleDevices, EmptyPartsAddNothingToAReduction) {
  restart_with_split(8);
  const HostMatrix host = random_matrix(3, 7, Seed{7}, 1, 2);
  const Matrix<double> no_rows = rt().zeros<double>(0, 7);
  const Matrix<double> matrix =
      hstack({rt().zeros<double>(3, 0), vstack({no_rows, upload(host), no_rows})});
  expect_extremes(matrix, host);
  expect_moments(matrix, host, 2);
  expect_moments(no_rows, HostMatrix(0, 7), 0);
}

}  // namespace
}  // namespace spillway::test
