#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <sstream>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/support/cost.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

// ---- NumPy's rules for one cell

template <Element T>
struct Quotient {
  T quotient, remainder;
};

template <Real T>
Quotient<T> floored_division(T a, T b) {
  T remainder = std::fmod(a, b);
  if (b == 0) return {a / b, remainder};
  T quotient = (a - remainder) / b;
  if (remainder == 0) {
    remainder = std::copysign(T{0}, b);
  } else if ((b < 0) != (remainder < 0)) {
    remainder += b;
    quotient -= 1;
  }
  if (quotient == 0) return {std::copysign(T{0}, a / b), remainder};
  const T whole = std::floor(quotient);
  return {quotient - whole > T{0.5} ? whole + 1 : whole, remainder};
}

// Arithmetic that wraps for `Index` is done on its unsigned twin.
template <Element T>
auto wrapping(T x) {
  if constexpr (Real<T>) {
    return x;
  } else {
    return static_cast<std::uint64_t>(x);
  }
}

template <Element T>
T negated(T x) {
  return static_cast<T>(-wrapping(x));
}

Quotient<Index> floored_division(Index a, Index b) {
  if (b == 0) return {0, 0};
  if (b == -1) return {negated(a), 0};
  if (a % b != 0 && (a < 0) != (b < 0)) return {a / b - 1, a % b + b};
  return {a / b, a % b};
}

// ---- The operations and their twins

constexpr Tolerance exact{.signed_zeros = true};
constexpr Tolerance either_zero{};  // NumPy does not say which of 0 and -0 is the lesser.
template <Real T>
constexpr Tolerance approximate{.relative = function_ulps * epsilon<T>,
                                .absolute = std::numeric_limits<T>::min(),
                                .signed_zeros = true};

template <Element T>
struct Unary {
  std::string_view name;
  Matrix<T> (*apply)(Matrix<T>);
  T (*twin)(T);
  Tolerance tolerance = exact;
};

template <Element T>
std::vector<Unary<T>> unary_operations() {
  std::vector<Unary<T>> operations{
      {"negate", spillway::operator- <T>, negated<T>},
      {"abs", spillway::abs<T>, [](T x) { return std::signbit(x) ? negated(x) : x; }},
      {"sign", sign<T>, [](T x) { return std::isnan(x) ? x : static_cast<T>((x > 0) - (x < 0)); }}};
  if constexpr (Real<T>) {
    const Tolerance inexact = approximate<T>;
    operations.insert(
        operations.end(),
        {{"round", spillway::round<T>, [](T x) { return std::nearbyint(x); }},
         {"floor", spillway::floor<T>, [](T x) { return std::floor(x); }},
         {"ceil", spillway::ceil<T>, [](T x) { return std::ceil(x); }},
         {"sqrt", spillway::sqrt<T>, [](T x) { return std::sqrt(x); }},
         {"is_nan", is_nan<T>, [](T x) { return static_cast<T>(std::isnan(x)); }},
         {"exp", spillway::exp<T>, [](T x) { return std::exp(x); }, inexact},
         {"expm1", spillway::expm1<T>, [](T x) { return std::expm1(x); }, inexact},
         {"log", spillway::log<T>, [](T x) { return std::log(x); }, inexact},
         {"log1p", spillway::log1p<T>, [](T x) { return std::log1p(x); }, inexact},
         {"sin", spillway::sin<T>, [](T x) { return std::sin(x); }, inexact},
         {"cos", spillway::cos<T>, [](T x) { return std::cos(x); }, inexact},
         {"tan", spillway::tan<T>, [](T x) { return std::tan(x); }, inexact},
         {"asin", spillway::asin<T>, [](T x) { return std::asin(x); }, inexact},
         {"acos", spillway::acos<T>, [](T x) { return std::acos(x); }, inexact},
         {"atan", spillway::atan<T>, [](T x) { return std::atan(x); }, inexact},
         {"sinh", spillway::sinh<T>, [](T x) { return std::sinh(x); }, inexact},
         {"cosh", spillway::cosh<T>, [](T x) { return std::cosh(x); }, inexact},
         {"tanh", spillway::tanh<T>, [](T x) { return std::tanh(x); }, inexact},
         {"erf", spillway::erf<T>, [](T x) { return std::erf(x); }, inexact},
         {"erfc", spillway::erfc<T>, [](T x) { return std::erfc(x); }, inexact},
         {"sigmoid", sigmoid<T>, [](T x) { return 1 / (1 + std::exp(-x)); }, inexact}});
  }
  return operations;
}

template <Element T>
struct Binary {
  std::string_view name;
  Matrix<T> (*apply)(Matrix<T>, Matrix<T>);
  Matrix<T> (*with_number_on_right)(Matrix<T>, T);
  Matrix<T> (*with_number_on_left)(T, Matrix<T>);
  T (*twin)(T, T);
  Tolerance tolerance;

  [[nodiscard]] testing::AssertionResult gave(const Matrix<T>& got, const HostMatrix& a,
                                              const HostMatrix& b) const {
    const HostMatrix wanted = reference::zip(a, b, [this](Cell x, Cell y) {
      return static_cast<Cell>(twin(static_cast<T>(x), static_cast<T>(y)));
    });
    return matches(got, wanted, tolerance) << "\nin " << name;
  }
};

// `twin` is an expression in the cells `a` and `b`.
#define BINARY(function, twin, tolerance)                                                    \
  Binary<T> {                                                                                \
    #function, spillway::function<M, M>, spillway::function<M, T>, spillway::function<T, M>, \
        [](T a, T b) { return static_cast<T>(twin); }, tolerance                             \
  }

template <Element T>
std::vector<Binary<T>> binary_operations() {
  using M = Matrix<T>;
  std::vector<Binary<T>> operations{
      BINARY(operator-, wrapping(a) - wrapping(b), exact),
      BINARY(operator+, wrapping(a) + wrapping(b), exact),
      BINARY(operator*, wrapping(a) * wrapping(b), exact),
      BINARY(operator<, a < b, exact),
      BINARY(operator<=, a <= b, exact),
      BINARY(operator>, a > b, exact),
      BINARY(operator>=, a >= b, exact),
      BINARY(operator==, a == b, exact),
      BINARY(operator!=, a != b, exact),
      BINARY(mod, floored_division(a, b).remainder, exact),
      BINARY(floor_div, floored_division(a, b).quotient, exact),
      BINARY(minimum, std::isnan(b) ? b : std::min(a, b), either_zero),
      BINARY(maximum, std::isnan(b) ? b : std::max(a, b), either_zero)};
  if constexpr (Real<T>) {
    operations.push_back(BINARY(operator/, a / b, exact));
    operations.push_back(BINARY(pow, std::pow(a, b), approximate<T>));
  }
  return operations;
}

#undef BINARY

// ---- Inputs

template <Element T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{0, 1, -1, 2, -2, 3, -7, 1000, -1000, Limits::max(), Limits::lowest()};
  if constexpr (Real<T>) {
    values.insert(values.end(),
                  {-T{0}, T{0.5}, T{-0.5}, T{2.5}, T{-3.5}, Limits::epsilon(), Limits::denorm_min(),
                   Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
  } else {
    values.push_back(Limits::max() - 1);  // A `double` cannot tell it from its neighbour.
  }
  return values;
}

// Real cells use all of `T`'s digits.
template <Element T>
HostMatrix ordinary_values(Index rows, Index cols, Seed seed) {
  if constexpr (Real<T>) {
    return reference::map(random_matrix(rows, cols, seed, -10, 10),
                          [](Cell x) { return static_cast<T>(x / 3); });
  } else {
    return random_integers(rows, cols, seed, -20, 20);
  }
}

// Two matrices that start with every pair of special values.
template <Element T>
std::pair<HostMatrix, HostMatrix> operand_pair() {
  constexpr Index cols = 7;
  HostMatrix a = ordinary_values<T>(301, cols, Seed{1});
  HostMatrix b = ordinary_values<T>(301, cols, Seed{2});
  Index position = 0;
  for (const T x : special_values<T>()) {
    for (const T y : special_values<T>()) {
      a(position / cols, position % cols) = static_cast<Cell>(x);
      b(position / cols, position % cols) = static_cast<Cell>(y);
      ++position;
    }
  }
  return {a, b};
}

class Cellwise : public ConfiguredTest {
 protected:
  template <Element T>
  void check_unary() {
    const HostMatrix host = operand_pair<T>().first;
    const Matrix<T> matrix = upload<T>(host);
    for (const Unary<T>& operation : unary_operations<T>()) {
      const HostMatrix wanted = reference::map(
          host, [&](Cell x) { return static_cast<Cell>(operation.twin(static_cast<T>(x))); });
      EXPECT_TRUE(matches(operation.apply(matrix), wanted, operation.tolerance)) << operation.name;
    }
  }

  template <Element T>
  void check_binary() {
    const auto [a, b] = operand_pair<T>();
    for (const Binary<T>& operation : binary_operations<T>()) {
      EXPECT_TRUE(operation.gave(operation.apply(upload<T>(a), upload<T>(b)), a, b));
    }
  }

  // Operands are fetched in one way for all operations, so a GPU tries subtraction alone.
  template <Element T>
  std::vector<Binary<T>> operations_to_broadcast() {
    std::vector<Binary<T>> operations = binary_operations<T>();
    if (on_gpu()) operations.resize(1);
    return operations;
  }

  template <Element T>
  void check_numbers() {
    const HostMatrix host = operand_pair<T>().first;
    const Matrix<T> matrix = upload<T>(host);
    for (const Binary<T>& operation : operations_to_broadcast<T>()) {
      for (const T x : {T{0}, T{1}, T{2}, T{-3}}) {
        const HostMatrix number = scalar(static_cast<Cell>(x));
        EXPECT_TRUE(operation.gave(operation.with_number_on_right(matrix, x), host, number)) << x;
        EXPECT_TRUE(operation.gave(operation.with_number_on_left(x, matrix), number, host)) << x;
      }
    }
  }

  template <Real T>
  void check_small_powers() {
    using Limits = std::numeric_limits<T>;
    HostMatrix host = operand_pair<T>().first;
    // Their powers are near the ends of the range, where a careless order of steps overflows.
    host(300, 0) = -Limits::denorm_min();
    host(300, 1) = 2 * std::sqrt(Limits::max());
    host(300, 2) = std::sqrt(Limits::min());
    const Matrix<T> matrix = upload<T>(host);
    Tolerance tolerance = approximate<T>;
    tolerance.absolute = 2 * Limits::denorm_min();
    for (const double size : {0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0}) {
      for (const auto exponent : {static_cast<T>(size), static_cast<T>(-size)}) {
        const HostMatrix wanted = reference::map(
            host, [&](Cell x) -> Cell { return std::pow(static_cast<T>(x), exponent); });
        EXPECT_TRUE(matches(pow(matrix, exponent), wanted, tolerance)) << exponent;
      }
    }
  }

  template <Element T>
  void check_broadcasts(Index rows, Index cols) {
    const HostMatrix whole = ordinary_values<T>(rows, cols, Seed{3});
    const HostMatrix row = ordinary_values<T>(1, cols, Seed{4});
    const HostMatrix column = ordinary_values<T>(rows, 1, Seed{5});
    const HostMatrix cell = scalar(3);
    const std::array<std::pair<const HostMatrix*, const HostMatrix*>, 4> pairs{
        {{&whole, &row}, {&column, &whole}, {&whole, &cell}, {&column, &row}}};
    for (const Binary<T>& operation : operations_to_broadcast<T>()) {
      for (const auto& [a, b] : pairs) {
        EXPECT_TRUE(operation.gave(operation.apply(upload<T>(*a), upload<T>(*b)), *a, *b))
            << a->rows() << " x " << a->cols() << " with " << b->rows() << " x " << b->cols();
      }
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Api, Cellwise, testing::ValuesIn(all_configurations()),
                         testing::PrintToStringParamName());

TEST_P(Cellwise, UnaryFloat) { check_unary<float>(); }
TEST_P(Cellwise, UnaryDouble) { check_unary<double>(); }
TEST_P(Cellwise, UnaryIndex) { check_unary<Index>(); }

TEST_P(Cellwise, BinaryFloat) { check_binary<float>(); }
TEST_P(Cellwise, BinaryDouble) { check_binary<double>(); }
TEST_P(Cellwise, BinaryIndex) { check_binary<Index>(); }

TEST_P(Cellwise, ANumberMayBeOnEitherSide) {
  check_numbers<float>();
  check_numbers<double>();
  check_numbers<Index>();
}

TEST_P(Cellwise, SmallPowersHaveTheSpecialValuesOfPow) {
  check_small_powers<float>();
  if (!on_gpu()) check_small_powers<double>();
}

TEST_P(Cellwise, OnlyAFewExponentsHaveSchedulesOfTheirOwn) {
  const Matrix<double> x = upload(ordinary_values<double>(5, 3, Seed{1}));
  const auto calls_pow = [&](double exponent) {
    std::ostringstream plan;
    explain(pow(x, exponent), plan);
    return testing::Value(plan.str(), testing::ContainsRegex("pow[^e]"));
  };
  for (const double exponent : {0.5, -0.5, -1.0, 1.5, 2.0, -2.0, 3.0, 4.0}) {
    EXPECT_FALSE(calls_pow(exponent)) << exponent;
  }
  EXPECT_TRUE(calls_pow(5));
  pow(x, 4.5).eval();
  const Cost rest = cost_of(rt(), [&] {
    for (int halves = 10; halves < 50; ++halves) pow(x, halves / 2.0).eval();
  });
  EXPECT_EQ(rest.schedules_built, 0U);
}

TEST_P(Cellwise, BroadcastsOverRowPanels) {
  check_broadcasts<float>(301, 7);
  check_broadcasts<Index>(301, 7);
}

TEST_P(Cellwise, BroadcastsOverTiles) { check_broadcasts<double>(70, 45); }

TEST_P(Cellwise, OperandsMayBeTransposed) {
  const HostMatrix a = numbered(70, 45);
  const HostMatrix b = random_integers(45, 70, Seed{6});
  const HostMatrix row = random_integers(1, 45, Seed{7});
  const HostMatrix square = numbered(45, 45);
  const Matrix<double> both_ways = upload(square);
  EXPECT_TRUE(matches(upload(a) - upload(b).t(), a - reference::transpose(b)));
  EXPECT_TRUE(matches(upload(a).t() - upload(a * a).t(), reference::transpose(a - a * a)));
  EXPECT_TRUE(matches(upload(a).t() - upload(row).t(), reference::transpose(a - row)));
  EXPECT_TRUE(matches(both_ways - both_ways.t(), square - reference::transpose(square)));
}

TEST_P(Cellwise, OperandsMayBeMisalignedSlices) {
  const HostMatrix a = numbered(100, 60);
  const HostMatrix b = random_integers(301, 47, Seed{8});
  const HostMatrix left = reference::slice(a, {3, 73}, {9, 54});
  const Matrix<double> window = upload(a).slice({3, 73}, {9, 54});
  EXPECT_TRUE(matches(window - upload(b).slice({129, 199}, {1, 46}),
                      left - reference::slice(b, {129, 199}, {1, 46})));
  EXPECT_TRUE(matches(window - upload(b).slice({7, 77}, {33, 34}),
                      left - reference::slice(b, {7, 77}, {33, 34})));
}

TEST_P(Cellwise, AnExtentOfOneBroadcastsToZero) {
  EXPECT_TRUE(matches(exp(rt().zeros<double>(0, 5)) + upload(numbered(1, 5)), HostMatrix(0, 5)));
  EXPECT_TRUE(matches(upload(numbered(4, 1)) * rt().zeros<double>(1, 0), HostMatrix(4, 0)));
}

TEST_P(Cellwise, ModAndFloorDivFollowTheDivisorsSign) {
  const HostMatrix a = table({{7, -7, 7, -7, 6, 5, -5}});
  const HostMatrix b = table({{2, 2, -2, -2, -3, 0, 0}});
  EXPECT_TRUE(identical(mod(upload<Index>(a), upload<Index>(b)), table({{1, 1, -1, -1, 0, 0, 0}})));
  EXPECT_TRUE(
      identical(floor_div(upload<Index>(a), upload<Index>(b)), table({{3, -4, -4, 3, -2, 0, 0}})));
  EXPECT_TRUE(identical(mod(upload(a), upload(b)),
                        table({{1, 1, -1, -1, -0.0, not_a_number, not_a_number}})));
  EXPECT_TRUE(
      identical(floor_div(upload(a), upload(b)), table({{3, -4, -4, 3, -2, infinity, -infinity}})));
}

TEST_P(Cellwise, HalvesRoundToEven) {
  EXPECT_TRUE(identical(round(upload(table({{0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 2.51}}))),
                        table({{0, 2, 2, -0.0, -2, -2, 3}})));
}

TEST_P(Cellwise, ProductsAreRoundedBeforeTheyAreAdded) {
  // With a fused multiply-add the result would be 2^-60.
  const Matrix<double> x = upload(HostMatrix(301, 7, 1 + 0x1p-30));
  EXPECT_TRUE(matches(x * x - (1 + 0x1p-29), HostMatrix(301, 7)));
}

TEST_P(Cellwise, WhereSelectsWithoutSpreadingNan) {
  const auto [a, b] = operand_pair<double>();
  const HostMatrix condition = operand_pair<float>().second;
  EXPECT_TRUE(identical(where(upload<float>(condition), upload(a), upload(b)),
                        reference::where(condition, a, b)));
}

TEST_P(Cellwise, WhereBroadcastsAndTakesNumbers) {
  const HostMatrix column = random_integers(301, 1, Seed{9}, 0, 1);
  const HostMatrix row = numbered(1, 7);
  const Matrix<Index> condition = upload<Index>(column);
  EXPECT_TRUE(identical(where(condition, upload<float>(row), -1),
                        reference::where(column, row, scalar(-1))));
  EXPECT_TRUE(
      identical(where(condition, 9, upload<Index>(row)), reference::where(column, scalar(9), row)));
  EXPECT_TRUE(
      identical(where(condition, 0.1, 0.2), reference::where(column, scalar(0.1), scalar(0.2))));
}

TEST_P(Cellwise, CompoundAssignmentMayGrowAndLeavesCopiesAlone) {
  const HostMatrix row = numbered(1, 7);
  const HostMatrix host = random_integers(301, 7, Seed{10});
  Matrix<double> x = upload(row);
  const Matrix<double> copy = x;
  x += upload(host);
  x *= x;
  x -= 3;
  x /= 4;
  EXPECT_TRUE(matches(x, ((row + host) * (row + host) - scalar(3)) / scalar(4)));
  EXPECT_TRUE(matches(copy, row));
}

TEST_P(Cellwise, DividingByAPowerOfTwoRoundsAsAnyDivisionDoes) {
  const std::vector<float> cells{3, -0.0F, 0x1.8p-148F, 0x1.fffffep127F, 0x1.000002p-126F};
  const Matrix<float> column = rt().from_host(std::ssize(cells), 1, cells);
  for (const float divisor : {8.0F, -0.25F, 0x1p127F, 0x1p-149F}) {
    const std::vector<float> got = (column / divisor).to_vector();
    for (std::size_t i = 0; i < cells.size(); ++i) {
      EXPECT_EQ(std::bit_cast<unsigned>(got[i]), std::bit_cast<unsigned>(cells[i] / divisor)) << i;
    }
  }
}

}  // namespace
}  // namespace spillway::test
