#include <array>
#include <cmath>

#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

class Multiplying : public ConfiguredTest {
 protected:
  // An m x k matrix times a k x n one, each stored upright and transposed. The cells are small
  // whole numbers, so the product is exact.
  template <Real T = double>
  void check_transposes(Index m, Index k, Index n) {
    const HostMatrix a = random_integers(m, k, Seed{1});
    const HostMatrix b = random_integers(k, n, Seed{2});
    const HostMatrix wanted = reference::matmul(a, b);
    const std::array lefts{upload<T>(a), upload<T>(reference::transpose(a)).t()};
    const std::array rights{upload<T>(b), upload<T>(reference::transpose(b)).t()};
    for (const std::size_t left : {0U, 1U}) {
      for (const std::size_t right : {0U, 1U}) {
        EXPECT_TRUE(matches(matmul(lefts.at(left), rights.at(right)), wanted))
            << m << " x " << k << " x " << n << ", transposes " << left << " and " << right;
      }
    }
  }

  template <Real T>
  void check_precision() {
    const HostMatrix a = random_matrix(131, 67, Seed{3});
    const HostMatrix b = random_matrix(67, 45, Seed{4});
    const Cell terms =
        reference::magnitude(reference::matmul(reference::abs(a), reference::abs(b)));
    EXPECT_TRUE(matches(matmul(upload<T>(a), upload<T>(b)), reference::matmul(a, b),
                        rounding_tolerance<T>(a.cols(), terms)));
  }
};

INSTANTIATE_TEST_SUITE_P(Api, Multiplying, testing::ValuesIn(all_configurations()),
                         testing::PrintToStringParamName());

TEST_P(Multiplying, SmallCaseWorkedByHand) {
  EXPECT_TRUE(matches(
      matmul(upload(table({{1, 2, 3}, {4, 5, 6}})), upload(table({{7, 8}, {9, 10}, {11, 12}}))),
      table({{58, 64}, {139, 154}})));
}

TEST_P(Multiplying, RaggedTiles) {
  check_transposes<double>(131, 67, 45);
  check_transposes<float>(131, 67, 45);
}

TEST_P(Multiplying, WholeTiles) { check_transposes(64, 128, 64); }
TEST_P(Multiplying, TallByNarrow) { check_transposes(301, 7, 3); }
TEST_P(Multiplying, LongInnerExtent) { check_transposes(7, 1300, 3); }

TEST_P(Multiplying, MatrixByColumn) {
  check_transposes(301, 7, 1);
  check_transposes(70, 45, 1);
}

TEST_P(Multiplying, RowByMatrix) {
  check_transposes(1, 301, 7);
  check_transposes(1, 70, 45);
}

TEST_P(Multiplying, RowByColumn) {
  check_transposes(1, 1300, 1);
  check_transposes(1, 1, 1);
}

TEST_P(Multiplying, ColumnByRow) { check_transposes(70, 1, 45); }

TEST_P(Multiplying, AnyExtentMayBeZero) {
  check_transposes(70, 0, 45);
  check_transposes(1, 0, 1);
  check_transposes(0, 7, 3);
  check_transposes(7, 3, 0);
}

TEST_P(Multiplying, KeepsItsTypesPrecision) {
  check_precision<float>();
  check_precision<double>();
}

TEST_P(Multiplying, AMatrixByItsOwnTranspose) {
  for (const auto [rows, cols] : std::array<Extents, 2>{{{150, 7}, {70, 45}}}) {
    const HostMatrix host = random_integers(rows, cols, Seed{5});
    const Matrix<double> x = upload(host);
    EXPECT_TRUE(matches(matmul(x.t(), x), reference::matmul(reference::transpose(host), host)));
    EXPECT_TRUE(matches(matmul(x, x.t()), reference::matmul(host, reference::transpose(host))));
  }
}

TEST_P(Multiplying, MisalignedSlicesAndPendingOperands) {
  const HostMatrix a = random_integers(100, 90, Seed{6});
  const Matrix<double> x = upload(a);
  const HostMatrix wanted = reference::matmul(reference::slice(a, {3, 73}, {9, 54}),
                                              reference::slice(a + a, {50, 95}, {1, 46}));
  EXPECT_TRUE(matches(matmul(x.slice({3, 73}, {9, 54}), (x + x).slice({50, 95}, {1, 46})).t(),
                      reference::transpose(wanted)));
}

TEST_P(Multiplying, NanReachesOnlyItsOwnRow) {
  HostMatrix a = random_integers(70, 45, Seed{7});
  a(33, 44) = not_a_number;
  for (const Index n : {1, 45}) {
    const HostMatrix b = random_integers(45, n, Seed{8});
    EXPECT_TRUE(matches(matmul(upload(a), upload(b)), reference::matmul(a, b)));
  }
}

// A matrix with one dominant cell per row, on the antidiagonal, and a zero in its top left corner:
// its condition number is at most 3, but elimination has to swap rows.
HostMatrix needs_pivoting(Index n) {
  HostMatrix a = random_integers(n, n, Seed{9});
  a(0, 0) = 0;
  for (Index i = 0; i < n; ++i) a(i, n - 1 - i) = static_cast<Cell>(8 * n);
  return a;
}

template <Real T>
testing::AssertionResult is_solution(const Matrix<T>& got, const HostMatrix& x) {
  constexpr Index condition_number = 3;
  return matches(got, x,
                 rounding_tolerance<T>(3 * x.rows() * condition_number, reference::magnitude(x)));
}

SPILLWAY_SUITE(Solving, all_configurations());

TEST_P(Solving, RecoversKnownSolutions) {
  for (const auto [n, sides] :
       std::array<Extents, 5>{{{1, 1}, {2, 1}, {7, 90}, {70, 1}, {70, 45}}}) {
    SCOPED_TRACE(testing::Message() << n << " equations, " << sides << " right sides");
    const HostMatrix a = needs_pivoting(n);
    const HostMatrix x = random_integers(n, sides, Seed{10});
    const HostMatrix b = reference::matmul(a, x);
    EXPECT_TRUE(is_solution(solve(upload<double>(a), upload<double>(b)), x));
    EXPECT_TRUE(is_solution(solve(upload<float>(a), upload<float>(b)), x));
  }
}

TEST_P(Solving, TakesTransposesAndLeavesItsOperandsAlone) {
  const HostMatrix a = needs_pivoting(45);
  const HostMatrix x = random_integers(45, 3, Seed{11});
  const HostMatrix b = reference::matmul(a, x);
  const Matrix<double> upright = upload(a);
  const Matrix<double> right = upload(b);
  EXPECT_TRUE(is_solution(solve(upright, right), x));
  EXPECT_TRUE(is_solution(
      solve(upload(reference::transpose(a)).t(), upload(reference::transpose(b)).t()), x));
  EXPECT_TRUE(identical(upright, a));
  EXPECT_TRUE(identical(right, b));
}

TEST_P(Solving, EmptySystemsHaveEmptySolutions) {
  EXPECT_TRUE(matches(solve(rt().zeros<double>(0, 0), rt().zeros<double>(0, 3)), HostMatrix(0, 3)));
  EXPECT_TRUE(matches(solve(rt().identity<double>(3), rt().zeros<double>(3, 0)), HostMatrix(3, 0)));
}

TEST_P(Solving, OperandsThatAreNotFiniteFailAtTheRead) {
  for (const Cell bad : {not_a_number, infinity}) {
    HostMatrix a = needs_pivoting(45);
    HostMatrix b = numbered(45, 3);
    const Matrix<double> good_a = upload(a);
    const Matrix<double> good_b = upload(b);
    a(44, 40) = b(44, 2) = bad;
    const Matrix<double> from_bad_a = solve(upload(a), good_b);
    const Matrix<double> from_bad_b = solve(good_a, upload(b));
    EXPECT_THROW((void)from_bad_a.to_vector(), NumericError);
    EXPECT_THROW((void)from_bad_b.to_vector(), NumericError);
  }
}

Matrix<double> solve_singular(Runtime& runtime) {
  HostMatrix a = needs_pivoting(45);
  reference::set(a, all, {30, 31}, scalar(0));
  return solve(upload<double>(runtime, a), upload<double>(runtime, numbered(45, 1)));
}

TEST_P(Solving, ASingularSystemFailsAtEveryReadAndNoSooner) {
  const Matrix<double> x = solve_singular(rt());
  EXPECT_NO_THROW(x.eval());
  EXPECT_NO_THROW(rt().wait());
  EXPECT_EQ(x.rows(), 45);
  EXPECT_THROW((void)x.to_vector(), NumericError);
  EXPECT_THROW((void)x.at(44, 0), NumericError);
  EXPECT_THROW((void)x.nnz(), NumericError);
  EXPECT_THROW((void)to_string(x), NumericError);
}

TEST_P(Solving, AFailureReachesWhatIsComputedFromIt) {
  const Matrix<double> x = solve_singular(rt());
  const Matrix<double> described_before = sum(x);
  EXPECT_THROW((void)described_before.item(), NumericError);
  EXPECT_THROW((void)matmul(upload(numbered(70, 45)), x).to_vector(), NumericError);
  EXPECT_THROW((void)vstack({x, x}).t().to_vector(), NumericError);
  EXPECT_THROW((void)solve(rt().identity<double>(45), x).to_vector(), NumericError);
}

TEST_P(Solving, AFailureSparesValuesEvaluatedWithIt) {
  // Both read `shared`, so they could be fused into one pass.
  const HostMatrix host = numbered(45, 1);
  const Matrix<double> shared = upload(host);
  const Matrix<double> harmed = sum(shared * solve_singular(rt()));
  const Matrix<double> spared = sum(shared * shared);
  eval(harmed, spared);
  EXPECT_TRUE(matches(spared, reference::sum(host * host)));
  EXPECT_THROW((void)harmed.item(), NumericError);
  EXPECT_TRUE(identical(shared, host));
  EXPECT_TRUE(is_solution(solve(rt().identity<double>(45), shared), host));
}

}  // namespace
}  // namespace spillway::test
