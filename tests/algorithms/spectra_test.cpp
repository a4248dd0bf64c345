// `svds` and `eigsh`.
#include "tests/algorithms/checks.hpp"

namespace spillway::test {
namespace {

/// The first are those, and the others fall from `next` to 0.
std::vector<double> followed_by_a_slope(std::vector<double> values, double next, Index count) {
  for (Index i = 0; i < count; ++i)
    values.push_back(next * static_cast<double>(count - i) / static_cast<double>(count));
  return values;
}

Svd<double> svds_by_products(Runtime& rt, const Matrix<double>& a, Index k,
                             const SvdsOptions& options = {}) {
  return svds<double>(
      rt, a.rows(), a.cols(), [&](const Matrix<double>& x) { return matmul(a, x); },
      [&](const Matrix<double>& y) { return matmul(a.t(), y); }, k, options);
}

SPILLWAY_SUITE(Svds, default_block_configurations());

TEST_P(Svds, FindsEveryCopyOfARepeatedValue) {
  const std::vector<double> top{5, 3, 3, 3, 3, 3, 3, 3, 2, 2};
  const Matrix<double> a = with_spectrum(rt(), {700, 560}, followed_by_a_slope(top, 1.5, 100));
  expect_triplets(a, svds(a, 10), top, 1e-8);
  expect_triplets(a, svds_by_products(rt(), a, 10), top, 1e-8);
  const Matrix<float> wide = a.t().cast<float>().eval();
  expect_triplets(wide, svds(wide, 10), top, 2e-5);
}

TEST_P(Svds, KeepsTheDigitsOfValuesFarBelowTheHighest) {
  const std::vector<double> values{1, 1e-3, 1e-6, 1e-9, 1e-12, 0, 0};
  const Matrix<double> a = with_spectrum(rt(), {300, 200}, values);
  expect_triplets(a, svds(a, 7), values, 1e-14);
  expect_triplets(a, svds_by_products(rt(), a, 7), values, 1e-13);
  const Matrix<float> single = a.cast<float>().eval();
  expect_triplets(single, svds(single, 7), values, 2e-6);
}

TEST_P(Svds, TakesAnyKUpToTheSide) {
  for (const Extents extents : {Extents{1, 1}, {9, 1}, {1, 9}, {12, 7}, {7, 12}, {90, 90}}) {
    const Matrix<double> a = rt().random_normal<double>(extents.rows, extents.cols, 1).eval();
    const std::vector<double> values = svd(a).s.to_vector();
    expect_triplets(a, svds(a, std::ssize(values)), values, 1e-12);
    expect_triplets(a, svds(a.to_sparse(), std::ssize(values)), values, 1e-12);
  }
  const auto [u, s, vt] = svds(rt().zeros<double>(0, 5), 0);
  EXPECT_TRUE(matches(u, HostMatrix(0, 0)));
  EXPECT_TRUE(matches(s, HostMatrix(0, 1)));
  EXPECT_TRUE(matches(vt, HostMatrix(0, 5)));
}

TEST_P(Svds, GivesOrthogonalVectorsForZeros) {
  const Matrix<double> zeros = rt().zeros<double>(400, 300);
  expect_triplets(zeros, svds(zeros, 3), {0, 0, 0}, 0);
  expect_triplets(zeros, svds(zeros.to_sparse(), 3), {0, 0, 0}, 0);
  const Svd<double> constant = svds((zeros + 0.1).to_sparse(), 3, {.centre = true});
  EXPECT_LE(largest_of(constant.s), 1e-25);
  EXPECT_LE(orthogonality_defect(constant.u), 1e-14);
  const Matrix<double> ones = (zeros + 1).to_sparse();
  expect_triplets(ones, svds(ones, 3), {std::sqrt(400.0 * 300), 0, 0}, 1e-13);
}

TEST_P(Svds, CentresWithoutLosingDigits) {
  for (const Extents extents : {Extents{500, 150}, {150, 500}}) {
    Matrix<double> a =
        round(3 * (rt().random_uniform<double>(extents.rows, extents.cols, 1) > 0.95) *
              rt().random_normal<double>(extents.rows, extents.cols, 2));
    for (const double offset : {0.0, 1e9}) {
      const Matrix<double> centred = (a - mean(a, per_col)).eval();
      const std::vector<double> values = svd(centred).s.slice({0, 4}).to_vector();
      const Matrix<double> moved = a + offset * (rt().arange<double>(a.cols()).t() == 3);
      expect_triplets(centred, svds(moved, 4, {.centre = true}), values, 1e-8);
      expect_triplets(centred, svds(moved.to_sparse(), 4, {.centre = true}), values, 1e-8);
      if (offset > 0) continue;
      expect_triplets(centred, svds_by_products(rt(), moved, 4, {.centre = true}), values, 1e-8);
    }
  }
}

TEST_P(Svds, CellsMayHaveAnyMagnitude) {
  const Matrix<double> a = with_spectrum(rt(), {200, 150}, {3, 2, 1});
  for (const double scale : {1e-250, 1e250}) {
    const Matrix<double> far = (a * scale).eval();
    expect_triplets(far, svds(far, 2), {3 * scale, 2 * scale}, 1e-12);
    expect_triplets(far, svds_by_products(rt(), far, 2), {3 * scale, 2 * scale}, 1e-8);
  }
}

TEST_P(Svds, CentresCellsOfVeryDifferentSizes) {
  const Matrix<double> a = upload(table({{1, 2}, {3, 1e250}, {5, 7}}));
  EXPECT_NEAR(svds(a, 1, {.centre = true}).s.item() / 1e250, std::sqrt(2.0 / 3), 1e-12);
}

TEST_P(Svds, RefusesBadInput) {
  const Matrix<double> a = rt().random_normal<double>(300, 200, 1).eval();
  EXPECT_THAT(failure_of<ArgumentError>([&] { return svds(a, -1); }), HasSubstr("svds: k is -1"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return svds(a, 201); }),
              HasSubstr("svds: k is 201, but there are 200"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return svds(a, 1, {.tolerance = NAN}); }),
              HasSubstr("tolerance is nan"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return svds(Matrix<double>(), 0); }),
              HasSubstr("svds"));
  EXPECT_THAT(failure_of<NumericError>([&] { return svds(log(a), 1); }),
              HasSubstr("svds: there is NaN"));
  EXPECT_THAT(
      failure_of<NumericError>([&] { return svds(a.to_sparse(), 2, {.max_iterations = 3}); }),
      AllOf(HasSubstr("svds: it did not converge"), HasSubstr("The residual is")));
  const Operator<double> forth = [&](const Matrix<double>& x) { return matmul(a, x); };
  const Operator<double> same = [](const Matrix<double>& y) { return y; };
  const Operator<double> cut = [](const Matrix<double>& y) { return y.slice({0, 200}); };
  EXPECT_THAT(failure_of<ShapeError>([&] { return svds<double>(rt(), 300, 200, forth, same, 1); }),
              HasSubstr("is 300 x 1, but must be 200 x 1"));
  EXPECT_THAT(failure_of<NumericError>([&] { return svds<double>(rt(), 300, 200, forth, cut, 1); }),
              HasSubstr("not symmetric"));
  EXPECT_THROW(std::ignore = svds<double>(rt(), 300, 200, forth, {}, 1), ArgumentError);
}

SPILLWAY_SUITE(Eigsh, default_block_configurations());

TEST_P(Eigsh, CountsSignsAndRepeats) {
  const std::vector<double> ends{4, 4, 4, 4, 4, 4, 3, -9, -9, -2};
  const Matrix<double> a = with_spectrum(rt(), {560, 560}, followed_by_a_slope(ends, 2, 100), {1});
  const HostMatrix top = column_of({3, 4, 4, 4, 4, 4, 4});
  expect_pairs(a, eigsh(a, 7), top, 1e-7);
  expect_pairs(a, eigsh(a, 4, {.smallest = true}), column_of({-9, -9, -2, 0}), 1e-7);
  const auto apply = [&](const Matrix<double>& x) { return matmul(a, x); };
  expect_pairs(a, eigsh<double>(rt(), 560, apply, 7), top, 1e-7);
}

TEST_P(Eigsh, GoesOnWhenItsVectorsSpanAllThatTheyCanReach) {
  const Matrix<double> i = rt().arange<double>(1000);
  const Matrix<double> steps = diag((1 + (i < 9)).to_sparse());
  expect_pairs(steps, eigsh(steps, 11), column_of({1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2}), 1e-12);
  expect_pairs(steps * 0, eigsh(steps * 0, 3), HostMatrix(3, 1), 0);
  const Matrix<float> tiny = (steps * 1e-30).cast<float>();
  expect_pairs(tiny, eigsh(tiny, 2), HostMatrix(2, 1, 2e-30), 1e-35);
}

TEST_P(Eigsh, AFilterFromAFewStepsLosesNeitherCopiesNorOrder) {
  constexpr Index n = 4000;
  const auto value = [](Index i, Index /*col*/) {
    return i == n - 1 ? -3 : 1 / std::sqrt(static_cast<double>(i >= 3 && i < 9 ? 4 : i + 1));
  };
  const Matrix<double> a = diag(upload(tabulate(n, 1, value)).to_sparse());
  const auto ascending = [&](Index i, Index col) { return value(13 - i, col); };
  expect_pairs(a, eigsh(a, 14), tabulate(14, 1, ascending), 1e-8);
}

TEST_P(Eigsh, ResolvesCloseValuesWithFewLooks) {
  constexpr Index n = 1200;
  const Matrix<double> a = second_differences(rt(), n);
  Index looks = 0;
  Index products = 0;
  const auto count = [&](const Progress& now) {
    ++looks;
    products = now.iterations;
  };
  const auto lowest = [](Index i, Index /*col*/) { return second_difference_value(n, i); };
  expect_pairs(a, eigsh(a, 4, {.smallest = true, .progress = count}), tabulate(4, 1, lowest),
               1e-12);
  EXPECT_LT(products, 5 * n);
  EXPECT_LT(20 * looks, products);
  const Matrix<float> single = a.cast<float>();
  expect_pairs(single, eigsh(single, 1), scalar(second_difference_value(n, n - 1)), 1e-4);
}

TEST_P(Eigsh, TakesAnyKUpToTheSide) {
  for (const Index n : {2, 5, 70}) {
    const Matrix<double> a = second_differences(rt(), n);
    const auto value = [&](Index i, Index /*col*/) { return second_difference_value(n, i); };
    expect_pairs(a, eigsh(a, n), tabulate(n, 1, value), 1e-13);
    expect_pairs(a, eigsh(a.to_dense(), n, {.smallest = true}), tabulate(n, 1, value), 1e-13);
  }
  EXPECT_TRUE(matches(eigsh(upload(scalar(-3)), 1).values, scalar(-3)));
  EXPECT_TRUE(matches(eigsh(rt().zeros<double>(0, 0), 0).values, HostMatrix(0, 1)));
}

TEST_P(Eigsh, RefusesBadInput) {
  const Matrix<double> a = second_differences(rt(), 500);
  EXPECT_THAT(failure_of<ShapeError>([&] { return eigsh(a.slice({0, 3}), 1); }),
              HasSubstr("eigsh: a 3 x 500 matrix is not square"));
  EXPECT_THROW(std::ignore = eigsh(a, 501), ShapeError);
  EXPECT_THROW(std::ignore = eigsh(a, 1, {.max_iterations = 0}), ArgumentError);
  EXPECT_THAT(failure_of<NumericError>([&] { return eigsh(a, 2, {.max_iterations = 5}); }),
              AllOf(HasSubstr("The residual is"), HasSubstr("after 5 iterations")));
  const Matrix<double> lopsided = a * rt().random_uniform<double>(500, 1, 1);
  for (const Matrix<double>& form : {lopsided, lopsided.to_dense()}) {
    EXPECT_THAT(failure_of<NumericError>([&] { return eigsh(form, 2); }),
                HasSubstr("not symmetric"));
    EXPECT_THAT(failure_of<NumericError>([&] { return eigsh(sqrt(form), 2); }),
                HasSubstr("eigsh: there is NaN"));
  }
}

}  // namespace
}  // namespace spillway::test
