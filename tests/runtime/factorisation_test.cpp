#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <string>
#include <vector>

#include "tests/support/array_reference.hpp"
#include "tests/support/data.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;
using reference::lower_triangle;
using reference::transpose;

/// With tiny blocks these include a ragged tree of panels, tiles, and their transposes.
constexpr std::array<Extents, 8> factored_shapes{
    {{1, 1}, {700, 1}, {1, 90}, {5, 5}, {701, 7}, {7, 301}, {109, 37}, {45, 45}}};
constexpr Tolerance by_hand{.absolute = 256 * epsilon<double>};

/// Backward errors grow with the extents, and not with the condition number.
template <Real T>
Tolerance tolerance_for(const HostMatrix& a, Cell magnitude) {
  return rounding_tolerance<T>(16 * (a.rows() + a.cols()), magnitude);
}

/// Whole numbers with a dominant diagonal, so its triangles are well conditioned too.
HostMatrix dominant(Index rows, Index cols, Cell density = 1) {
  return random_sparse(rows, cols, Seed{1}, density) +
         reference::identity(rows, cols) * scalar(static_cast<Cell>(8 * std::min(rows, cols) + 4));
}

HostMatrix gram_of(const HostMatrix& a) { return reference::matmul(transpose(a), a); }

template <Real T>
void check_qr(const Matrix<T>& matrix, const HostMatrix& a) {
  const Qr<T> factors = qr(matrix);
  const HostMatrix q = download(factors.q);
  const HostMatrix r = download(factors.r);
  const Index k = std::min(a.rows(), a.cols());
  ASSERT_TRUE(matches(gram_of(q), reference::identity(k, k), tolerance_for<T>(a, 1)));
  ASSERT_EQ(r.rows(), k);
  EXPECT_TRUE(matches(reference::matmul(q, r), a, tolerance_for<T>(a, reference::magnitude(a))));
  EXPECT_TRUE(matches(transpose(r), lower_triangle(transpose(r))));
  for (Index i = 0; i < k; ++i) EXPECT_GE(r(i, i), 0);
}

template <Real T>
void check_svd(const Matrix<T>& matrix, const HostMatrix& a) {
  const Svd<T> factors = svd(matrix);
  const HostMatrix u = download(factors.u);
  const HostMatrix s = download(factors.s);
  const HostMatrix vt = download(factors.vt);
  const Index k = std::min(a.rows(), a.cols());
  ASSERT_TRUE(matches(gram_of(u), reference::identity(k, k), tolerance_for<T>(a, 1)));
  ASSERT_TRUE(matches(gram_of(transpose(vt)), reference::identity(k, k), tolerance_for<T>(a, 1)));
  ASSERT_TRUE(s.rows() == k && s.cols() == 1);
  EXPECT_TRUE(matches(reference::matmul(u * transpose(s), vt), a,
                      tolerance_for<T>(a, reference::magnitude(a))));
  EXPECT_TRUE(std::is_sorted(s.cells().rbegin(), s.cells().rend()));
  EXPECT_TRUE(matches(s, reference::abs(s)));
}

// In the next three, only the lower triangle of `a` counts.
template <Real T>
void check_eigh(const Matrix<T>& matrix, const HostMatrix& a) {
  const Eigh<T> pairs = eigh(matrix);
  const HostMatrix values = download(pairs.values);
  const HostMatrix vectors = download(pairs.vectors);
  const Index n = a.rows();
  ASSERT_TRUE(matches(gram_of(vectors), reference::identity(n, n), tolerance_for<T>(a, 1)));
  ASSERT_TRUE(values.rows() == n && values.cols() == 1);
  EXPECT_TRUE(matches(reference::matmul(vectors * transpose(values), transpose(vectors)),
                      reference::mirrored(a), tolerance_for<T>(a, reference::magnitude(a))));
  EXPECT_TRUE(std::ranges::is_sorted(values.cells()));
}

template <Real T>
void check_cholesky(const Matrix<T>& matrix, const HostMatrix& a) {
  const HostMatrix l = download(cholesky(matrix));
  const HostMatrix wanted = reference::cholesky(a);
  EXPECT_TRUE(matches(l, wanted, tolerance_for<T>(a, reference::magnitude(wanted))));
  EXPECT_TRUE(matches(l, lower_triangle(l)));
}

template <Real T>
void check_triangular(Runtime& runtime, const Matrix<T>& matrix, const HostMatrix& a, Index sides) {
  const HostMatrix x = random_integers(a.rows(), sides, Seed{2});
  const HostMatrix l = lower_triangle(a);
  const Matrix<T> below = upload<T>(runtime, reference::matmul(l, x));
  const Matrix<T> above = upload<T>(runtime, reference::matmul(transpose(x), l)).t();
  EXPECT_TRUE(matches(solve_triangular(matrix, below, Triangle::lower), x, tolerance_for<T>(a, 4)));
  EXPECT_TRUE(
      matches(solve_triangular(matrix.t(), above, Triangle::upper), x, tolerance_for<T>(a, 4)));
}

template <Real T>
void check_lstsq(Runtime& runtime, const Matrix<T>& matrix, const HostMatrix& a, Index sides) {
  const HostMatrix b = random_integers(a.rows(), sides, Seed{3}, -99, 99);
  const HostMatrix x = reference::lstsq(a, b);
  // A residual adds an error that does not shrink with the solution.
  const Cell magnitude = reference::magnitude(x) + 99 / reference::magnitude(a);
  EXPECT_TRUE(matches(lstsq(matrix, upload<T>(runtime, b)), x, tolerance_for<T>(a, magnitude)));
}

/// The same cells as a transpose, as a pending slice that straddles blocks, and as a sparse matrix.
std::vector<Doubles> disguises(Runtime& runtime, const HostMatrix& a) {
  HostMatrix padded(a.rows() + 9, a.cols() + 5, not_a_number);
  const Range rows{5, 5 + a.rows()};
  const Range cols{3, 3 + a.cols()};
  reference::set(padded, rows, cols, a);
  return {upload<double>(runtime, transpose(a)).t(),
          upload<double>(runtime, padded).slice(rows, cols), upload_sparse(runtime, a)};
}

bool is_numeric_failure(const Doubles& value) {
  return !failure_of<NumericError>([&] { return value.to_vector(); }).empty();
}

SPILLWAY_SUITE(Factoring, all_configurations());

TEST_P(Factoring, SmallCasesWorkedByHand) {
  const Qr<double> factors = qr(upload(table({{3, -1}, {4, 7}, {0, 0}})));
  EXPECT_TRUE(matches(factors.q, table({{0.6L, -0.8L}, {0.8L, 0.6L}, {0, 0}}), by_hand));
  EXPECT_TRUE(matches(factors.r, table({{5, 5}, {0, 5}}), by_hand));
  EXPECT_TRUE(matches(svd(upload(table({{0, -2}, {3, 0}, {4, 0}}))).s, table({{5}, {2}}), by_hand));
  EXPECT_TRUE(matches(eigh(upload(table({{1, 2}, {2, 1}}))).values, table({{-1}, {3}}), by_hand));
  EXPECT_TRUE(matches(cholesky(upload(table({{4, 12, -16}, {12, 37, -43}, {-16, -43, 98}}))),
                      table({{2, 0, 0}, {6, 1, 0}, {-8, 5, 3}}), by_hand));
  const Doubles a = upload(table({{2, 1}, {3, 4}}));
  const Doubles b = upload(table({{4}, {8}}));
  EXPECT_TRUE(matches(solve_triangular(a, b, Triangle::lower), table({{2}, {0.5}}), by_hand));
  EXPECT_TRUE(matches(solve_triangular(a, b, Triangle::upper), table({{1}, {2}}), by_hand));
}

TEST_P(Factoring, QrAndSvdOfEveryShape) {
  for (const auto [rows, cols] : factored_shapes) {
    SCOPED_TRACE(testing::Message() << rows << " x " << cols);
    const HostMatrix a = random_matrix(rows, cols, Seed{4});
    check_qr(upload<double>(a), a);
    check_qr(upload<float>(a), a);
    check_svd(upload<double>(a), a);
    check_svd(upload<float>(a), a);
  }
}

TEST_P(Factoring, QrAndSvdNeedNoFullRank) {
  HostMatrix a = random_matrix(301, 7, Seed{5});
  reference::set(a, all, {2, 3}, scalar(0));
  reference::set(a, all, {5, 6}, reference::slice(a, all, {1, 2}));
  for (const HostMatrix& host : {a, HostMatrix(90, 7)}) {
    check_qr(upload(host), host);
    check_svd(upload(host), host);
  }
}

TEST_P(Factoring, SquareRoutinesReadOneTriangle) {
  for (const auto [n, sides] : std::array<Extents, 4>{{{1, 1}, {7, 301}, {32, 1}, {75, 45}}}) {
    SCOPED_TRACE(testing::Message() << n << " rows, " << sides << " right sides");
    const HostMatrix a = dominant(n, n);
    const Doubles doubles = upload(lower_triangle(a, not_a_number));
    const Matrix<float> floats = upload<float>(lower_triangle(a, not_a_number));
    check_cholesky(doubles, a);
    check_cholesky(floats, a);
    check_triangular(rt(), doubles, a, sides);
    check_triangular(rt(), floats, a, sides);
    EXPECT_TRUE(identical(doubles, lower_triangle(a, not_a_number)));

    const HostMatrix indefinite = random_matrix(n, n, Seed{6});
    check_eigh(upload<double>(lower_triangle(indefinite, not_a_number)), indefinite);
    check_eigh(upload<float>(lower_triangle(indefinite, not_a_number)), indefinite);
  }
}

TEST_P(Factoring, TransposesSlicesAndSparseOperands) {
  const HostMatrix tall = dominant(150, 9, 0.3L);
  for (const Doubles& matrix : disguises(rt(), tall)) {
    check_qr(matrix, tall);
    check_svd(matrix, tall);
  }
  const HostMatrix square = dominant(45, 45, 0.3L);
  for (const Doubles& matrix : disguises(rt(), square)) {
    check_eigh(matrix, square);
    check_cholesky(matrix, square);
    check_triangular(rt(), matrix, square, 3);
  }
}

TEST_P(Factoring, EmptyOperandsHaveEmptyFactors) {
  for (const HostMatrix& a : {HostMatrix(0, 0), HostMatrix(5, 0), HostMatrix(0, 5)}) {
    check_qr(upload(a), a);
    check_svd(upload(a), a);
  }
  check_eigh(upload(HostMatrix()), {});
  check_cholesky(upload(HostMatrix()), {});
  check_triangular(rt(), upload(HostMatrix()), {}, 3);
  check_triangular(rt(), upload(dominant(3, 3)), dominant(3, 3), 0);
}

TEST_P(Factoring, AnIndefiniteMatrixFailsInEveryCellAndAlone) {
  const HostMatrix good = dominant(75, 75);
  for (const Index at : {0, 40, 74}) {
    SCOPED_TRACE(at);
    HostMatrix a = good;
    a(at, at) = -1;
    const Doubles operand = upload(a);
    const Doubles l = cholesky(operand);
    EXPECT_NO_THROW(l.eval());
    EXPECT_NO_THROW(rt().wait());
    EXPECT_THROW((void)l.at(0, 0), NumericError);
    EXPECT_THROW((void)l.at(0, 74), NumericError);
    EXPECT_THROW((void)l.at(74, 74), NumericError);
    EXPECT_TRUE(is_numeric_failure(sum(l)));
    EXPECT_TRUE(identical(operand, a));
  }
  EXPECT_TRUE(is_numeric_failure(cholesky(upload(table({{1, 1}, {1, 1}})))));
  check_cholesky(upload(good), good);
}

TEST_P(Factoring, AZeroOnATrianglesDiagonalFails) {
  const Doubles b = upload(numbered(75, 3));
  for (const Index at : {0, 74}) {
    HostMatrix a = dominant(75, 75);
    a(at, at) = 0;
    for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
      const Doubles x = solve_triangular(upload(a), b, triangle);
      EXPECT_TRUE(is_numeric_failure(x)) << at;
    }
  }
  EXPECT_TRUE(identical(b, numbered(75, 3)));
}

TEST_P(Factoring, CellsThatAreNotFiniteFailEveryFactor) {
  const HostMatrix good = dominant(45, 45);
  for (const Cell bad : {not_a_number, infinity}) {
    for (const Index col : {3, 44}) {
      HostMatrix host = good;
      host(44, col) = bad;
      const Doubles a = upload(host);
      const auto [q, r] = qr(a);
      const auto [u, s, vt] = svd(a);
      const auto [values, vectors] = eigh(a);
      int position = 0;
      for (const Doubles& value : {q, r, u, s, vt, values, vectors, cholesky(a),
                                   solve_triangular(a, upload(good), Triangle::lower),
                                   solve_triangular(upload(good), a, Triangle::lower)}) {
        EXPECT_TRUE(is_numeric_failure(value))
            << bad << " in column " << col << ", value " << position;
        ++position;
      }
      EXPECT_TRUE(identical(a, host));
    }
  }
  check_qr(upload(good), good);
}

TEST_P(Factoring, ShapesAreCheckedAtTheCall) {
  const Doubles tall = upload(numbered(4, 3));
  EXPECT_THROW((void)cholesky(tall), ShapeError);
  EXPECT_THROW((void)eigh(tall), ShapeError);
  EXPECT_THROW((void)solve_triangular(tall, tall, Triangle::lower), ShapeError);
  EXPECT_THROW((void)solve_triangular(rt().identity<double>(3), tall, Triangle::upper), ShapeError);
  EXPECT_THROW((void)lstsq(tall, tall.t()), ShapeError);
  EXPECT_THROW((void)qr(Doubles()), ArgumentError);
}

SPILLWAY_PRESSURE_SUITE(FactoringUnderPressure);

constexpr Tiers twelve_mib{.device = 48, .host = 1024};
constexpr Index side_of_fifteen_mib = 1400;

TEST_P(FactoringUnderPressure, EighSaysThatItNeedsOneDevice) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  start(twelve_mib);
  const Doubles a = rt().identity<double>(side_of_fifteen_mib);
  EXPECT_THAT(failure_of<OutOfMemory>([&] { return eigh(a).values.to_vector(); }),
              testing::HasSubstr("whole on one device"));
  EXPECT_EQ(a.at(9, 9), 1);
}

TEST_P(FactoringUnderPressure, CholeskyExceedsTheDevice) {
  start(twelve_mib);
  constexpr Index n = side_of_fifteen_mib;
  const Doubles noise = rt().random_uniform<double>(n, n, 1).eval();
  const Doubles a = (noise + noise.t() + rt().identity<double>(n) * (4 * n)).eval();
  const Doubles l = cholesky(a);
  const Doubles v = upload(random_matrix(n, 1, Seed{7}));
  const Doubles b = matmul(a, v);
  EXPECT_TRUE(
      matches(matmul(l, matmul(l.t(), v)), download(b), rounding_tolerance<double>(4 * n, 6 * n)));
  EXPECT_TRUE(
      matches(solve_triangular(l.t(), solve_triangular(l, b, Triangle::lower), Triangle::upper),
              download(v), rounding_tolerance<double>(12 * n, 1)));
  EXPECT_GT(job_total(settled_stats().evictions), 0U);
}

TEST_P(FactoringUnderPressure, ATallQrExceedsTheDevice) {
  start(twelve_mib);
  constexpr Index rows = 64 * panel_rows + 77;
  const Doubles a = rt().random_normal<double>(rows, panel_cols, 2).eval();
  const auto [q, r] = qr(a);
  const Doubles v = upload(random_matrix(panel_cols, 1, Seed{8}));
  const Tolerance tolerance = rounding_tolerance<double>(rows, panel_cols);
  EXPECT_TRUE(matches(matmul(q, matmul(r, v)), download(matmul(a, v)), tolerance));
  EXPECT_TRUE(matches(matmul(q.t(), matmul(q, v)), download(v), tolerance));
  if (job_size() == 1) {
    EXPECT_GT(settled_stats().evictions, 0U);
  }
}

SPILLWAY_SUITE(LeastSquares, all_configurations());

TEST_P(LeastSquares, SmallCasesWorkedByHand) {
  EXPECT_TRUE(
      matches(lstsq(upload(table({{1, 0}, {1, 1}, {1, 2}})), upload(table({{6}, {0}, {0}}))),
              table({{5}, {-3}}), by_hand));
  EXPECT_TRUE(
      matches(lstsq(upload(table({{3, 4}})), upload(scalar(25))), table({{3}, {4}}), by_hand));
}

TEST_P(LeastSquares, EveryShapeWithFewAndManyRightSides) {
  for (const auto [rows, cols] : factored_shapes) {
    SCOPED_TRACE(testing::Message() << rows << " x " << cols);
    const HostMatrix a = dominant(rows, cols);
    check_lstsq(rt(), upload<double>(a), a, 1);
    check_lstsq(rt(), upload<double>(a), a, 70);
    check_lstsq(rt(), upload<float>(a), a, 3);
  }
}

TEST_P(LeastSquares, TransposesSlicesAndSparseOperands) {
  const HostMatrix a = dominant(150, 9, 0.3L);
  for (const Doubles& matrix : disguises(rt(), a)) {
    check_lstsq(rt(), matrix, a, 2);
    EXPECT_TRUE(
        matches(lstsq(upload(a), matrix), reference::identity(9, 9), tolerance_for<double>(a, 1)));
  }
}

TEST_P(LeastSquares, AnyExtentMayBeZero) {
  EXPECT_TRUE(matches(lstsq(upload(HostMatrix(5, 0)), upload(numbered(5, 2))), HostMatrix(0, 2)));
  EXPECT_TRUE(matches(lstsq(upload(HostMatrix(0, 3)), upload(HostMatrix(0, 2))), HostMatrix(3, 2)));
  EXPECT_TRUE(matches(lstsq(upload(dominant(5, 3)), upload(HostMatrix(5, 0))), HostMatrix(3, 0)));
}

TEST_P(LeastSquares, DependentOrNonFiniteOperandsFailAlone) {
  const HostMatrix good = dominant(301, 7);
  const auto column = [&](Index col) { return reference::slice(good, all, {col, col + 1}); };
  for (const HostMatrix& replacement : {column(0) + column(2), scalar(0)}) {
    HostMatrix a = good;
    reference::set(a, all, {5, 6}, replacement);
    EXPECT_TRUE(is_numeric_failure(lstsq(upload(a), upload(numbered(301, 1)))));
    EXPECT_TRUE(is_numeric_failure(lstsq(upload(a).t(), upload(numbered(7, 1)))));
  }
  for (const Cell bad : {not_a_number, -infinity}) {
    HostMatrix a = good;
    a(300, 6) = bad;
    EXPECT_TRUE(is_numeric_failure(lstsq(upload(a), upload(good))));
    EXPECT_TRUE(is_numeric_failure(lstsq(upload(good), upload(a))));
  }
  check_lstsq(rt(), upload(good), good, 1);
}

TEST_P(LeastSquares, ASmallColumnThatLargeOnesCancelIsDependent) {
  const HostMatrix start = random_integers(200, 1, Seed{1}, 2000, 2010);
  const HostMatrix length = random_integers(200, 1, Seed{2}, 1, 7);
  const HostMatrix a = reference::hstack({start, start + length, length});
  EXPECT_THAT(failure_of<NumericError>([&] { return lstsq(upload(a), upload(start)).to_vector(); }),
              testing::HasSubstr("column 2 depends"));
  EXPECT_THROW((void)lstsq(upload<float>(a), upload<float>(start)).to_vector(), NumericError);
  EXPECT_TRUE(is_numeric_failure(lstsq(upload(a).t(), upload(numbered(3, 1)))));
}

TEST_P(Factoring, AColumnWhoseNormOverflowsFails) {
  EXPECT_TRUE(is_numeric_failure(qr(rt().full<double>(4, 1, 1e308)).r));
}

HostMatrix certified_coefficients(const std::filesystem::path& file, const std::string& data_set) {
  std::vector<HostMatrix> estimates;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(data_set + ',')) continue;
    estimates.push_back(scalar(std::stold(line.substr(line.find(',', data_set.size() + 1) + 1))));
  }
  return reference::vstack(estimates);
}

/// An intercept, and then the predictors or the powers of the only one.
HostMatrix design_of(const HostMatrix& data, Index coefficients) {
  return tabulate(data.rows(), coefficients, [&](Index row, Index col) -> Cell {
    if (col == 0) return 1;
    return data.cols() == 2 ? std::pow(data(row, 0), static_cast<Cell>(col)) : data(row, col - 1);
  });
}

TEST_P(LeastSquares, RealDataGivesNistsCertifiedCoefficients) {
  const auto certified = data_file("nist/certified_coefficients.csv");
  if (!certified) GTEST_SKIP() << "needs NIST's data sets: set SPILLWAY_TEST_DATA";
  struct Cutting {
    Bytes block_size;
    std::size_t repeats;  // of all rows, which leaves the solution as it is
    bool is_one_block;
  };
  const std::array<std::pair<std::string, int>, 5> digits_of{
      {{"norris", 11}, {"pontius", 11}, {"longley", 9}, {"wampler1", 8}, {"filip", 6}}};
  for (const Cutting& cutting :
       {Cutting{1_MiB, 1, true}, Cutting{Bytes(256), 1, false}, Cutting{4_KiB, 25, false}}) {
    Options changed = options();
    changed.block_size = cutting.block_size;
    restart(changed);
    for (const auto& [name, digits] : digits_of) {
      SCOPED_TRACE(testing::Message() << name << " in blocks of " << cutting.block_size.count);
      const HostMatrix wanted = certified_coefficients(*certified, name);
      const HostMatrix once =
          download(rt().read<double>(certified->parent_path() / (name + ".csv")));
      const HostMatrix data = reference::vstack(std::vector(cutting.repeats, once));
      const Doubles a = upload(design_of(data, wanted.rows()));
      const Doubles y = upload(reference::slice(data, all, {data.cols() - 1, data.cols()}));
      EXPECT_EQ(locate(a).size() == 1, cutting.is_one_block);
      EXPECT_EQ(locate(a).back().rows.begin == 0, cutting.is_one_block);
      EXPECT_TRUE(matches(lstsq(a, y), wanted, {.relative = std::pow(10.0L, -digits)}));
    }
  }
}

}  // namespace
}  // namespace spillway::test
