// Factorisations over batches: they rebuild their matrices, and agree with those of one matrix.
#include <gmock/gmock.h>

#include "tests/nd/samples.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

class ArrayFactors : public ConfiguredTest {
 protected:
  /// Some share a task whatever the block size, some only in large blocks, and the last never.
  static std::vector<Shape> squares() {
    return {{150, 1, 1}, {7, 20, 3, 3}, {30, 8, 8}, {3, 19, 19}, {6, 6}, {2, 66, 66}};
  }
  static std::vector<Shape> rectangles() {
    return {{40, 7, 3}, {40, 2, 5}, {9, 4, 4}, {5, 6, 1}, {3, 40, 9}, {5, 12}};
  }

  Array identity_for(const Array& squares) {
    return broadcast_to(eye(rt(), squares.extent(-1), squares.extent(-1)), squares.shape());
  }
  double distance_from_orthonormal(const Array& columns) {
    const Array gram = matmul(matrix_transpose(columns), columns);
    return gap_between(gram, identity_for(gram));
  }
  /// Far from singular, and in need of pivoting.
  Array regular(const Shape& shape) {
    const Array noise = normal_array(rt(), shape, 1);
    return (noise + 3 * shape.back() * flip(identity_for(noise), -1)).eval();
  }
};
INSTANTIATE_TEST_SUITE_P(Api, ArrayFactors, testing::ValuesIn(all_configurations()),
                         testing::PrintToStringParamName());

TEST_P(ArrayFactors, SolvesAndInversesLeaveNoResidual) {
  for (const Shape& shape : squares()) {
    SCOPED_TRACE(testing::PrintToString(shape));
    const Array a = regular(shape);
    const Array x = normal_array(rt(), {shape.back(), 11}, 2);
    const Array b = matmul(a, x);
    EXPECT_LT(gap_between(solve(a, b), broadcast_to(x, b.shape())), 1e-11);
    EXPECT_LT(gap_between(matmul(a, inverse(a)), identity_for(a)), 1e-11);
    const Array v = x[{all, 0}];
    const Array y = solve(matrix_transpose(a).cast(DType::float32), v.cast(DType::float32));
    EXPECT_EQ(y.dtype(), DType::float32);
    EXPECT_LT(
        gap_between(vecdot(matrix_transpose(a), expand_dims(y, -2)), broadcast_to(v, y.shape())),
        1e-3);
  }
}

TEST_P(ArrayFactors, DeterminantsKeepTheirSignAndRange) {
  const Array a = from_host(rt(), {4, 2, 2},
                            std::vector{1., 2., 3., 4., 0., 1e200, 1e200, 0., 1., 2., 2., 4.,  //
                                        1e-200, 0., 5., 1e-200});
  const auto [sign, log_abs] = log_det(a);
  EXPECT_THAT(doubles_of(sign), ElementsAre(-1, -1, 0, 1));
  const double large = 400 * std::log(10.0);
  EXPECT_THAT(doubles_of(log_abs),
              ElementsAre(DoubleNear(std::log(2.0), 1e-15), DoubleNear(large, 1e-12), -INFINITY,
                          DoubleNear(-large, 1e-12)));
  const Array many = regular({9, 7, 7});
  EXPECT_NEAR((det(many)[4] / det(many[4])).item<double>(), 1, 1e-13);
  EXPECT_THAT(doubles_of(det(zeros(rt(), {2, 0, 0}))), ElementsAre(1, 1));
}

TEST_P(ArrayFactors, SymmetricMatricesAreReadFromTheirLowerTriangle) {
  for (const Shape& shape : squares()) {
    SCOPED_TRACE(testing::PrintToString(shape));
    const Array root = normal_array(rt(), shape, 1);
    const Array a = (matmul(root, matrix_transpose(root)) + identity_for(root)).eval();
    const Array spoilt = where(tril(ones_like(a)), a, NAN);
    const Array l = cholesky(spoilt);
    EXPECT_EQ(gap_between(l, tril(l)), 0);
    EXPECT_LT(gap_between(matmul(l, matrix_transpose(l)), a), 1e-11);
    const auto [values, vectors] = eigh(spoilt);
    EXPECT_EQ(gap_between(values, sort(values)), 0);
    EXPECT_LT(distance_from_orthonormal(vectors), 1e-13);
    EXPECT_LT(gap_between(matmul(a, vectors), vectors * expand_dims(values, -2)), 1e-11);
  }
}

TEST_P(ArrayFactors, OrthogonalFactorsRebuildMatricesOfAnyRankAndScale) {
  for (const Shape& shape : rectangles()) {
    SCOPED_TRACE(testing::PrintToString(shape));
    Array a = normal_array(rt(), shape, 1);
    a.set(0, 0);
    a.set({1, ellipsis, 0}, a[{1, ellipsis, -1}]);
    constexpr double scale = 0x1p600;
    const auto [q, r] = qr(a * scale);
    EXPECT_LT(distance_from_orthonormal(q), 1e-13);
    EXPECT_EQ(gap_between(r, triu(r)), 0);
    EXPECT_GE(min(diagonal(r)).item<double>(), 0);
    EXPECT_LT(gap_between(matmul(q, r) / scale, a), 1e-13);
    const auto [u, s, vt] = svd(a / scale);
    EXPECT_LT(distance_from_orthonormal(u), 1e-13);
    EXPECT_LT(distance_from_orthonormal(matrix_transpose(vt)), 1e-13);
    EXPECT_EQ(gap_between(s, sort(abs(s), -1, {.descending = true})), 0);
    EXPECT_LT(gap_between(matmul(u * expand_dims(s * scale, -2), vt), a), 1e-13);
    EXPECT_LT(gap_between(matmul(a, matmul(pinv(a), a)), a), 1e-12);
  }
}

TEST_P(ArrayFactors, SquareFactorsCompleteTheThinOnes) {
  for (const Shape& shape : {Shape{6, 5, 2}, Shape{9, 3}}) {
    const Array a = normal_array(rt(), shape, 1);
    const auto [q, r] = qr(a, FactorShape::square);
    EXPECT_LT(distance_from_orthonormal(matrix_transpose(q)), 1e-13);
    EXPECT_LT(gap_between(matmul(q, r), a), 1e-13);
    EXPECT_LT(distance_from_orthonormal(matrix_transpose(svd(a, FactorShape::square).u)), 1e-13);
    EXPECT_LT(distance_from_orthonormal(svd(matrix_transpose(a), FactorShape::square).vt), 1e-13);
  }
}

TEST_P(ArrayFactors, TheFirstMatrixThatFailsIsNamed) {
  const auto failure_with = [&](const std::vector<double>& cells, const auto& factor) {
    Array a = broadcast_to(eye(rt(), 3, 3), {200, 3, 3});
    a.set(Slice{157, 159}, from_host(rt(), {3, 3}, cells));
    return failure_of<NumericError>([&] { return doubles_of(factor(a)); });
  };
  const auto invert = [](const Array& a) { return inverse(a); };
  const auto halve = [](const Array& a) { return cholesky(a); };
  EXPECT_THAT(failure_with({1, 3, 9, 6, 8, 5, 7, 11, 14}, invert),
              AllOf(HasSubstr("inverse: at place 157"), HasSubstr("singular")));
  EXPECT_THAT(failure_with({1, 0, 0, 0, 0, 0, 0, 0, 1}, invert), HasSubstr("pivot in column 1"));
  EXPECT_EQ(failure_with({1e-150, 0, 0, 0, 1, 0, 0, 0, 1e150}, invert), "");
  EXPECT_THAT(failure_with({2, 2, 0, 2, 2, 0, 0, 0, 1}, halve), HasSubstr("at place 157"));
  EXPECT_EQ(failure_with({1e-150, 0, 0, 0, 1, 0, 0, 0, 1e150}, halve), "");
  const std::vector<double> spoilt{1, 0, 0, NAN, 1, 0, 0, 0, 1};
  EXPECT_THAT(failure_with(spoilt, invert), HasSubstr("NaN"));
  EXPECT_THAT(failure_with(spoilt, halve), HasSubstr("NaN"));
  EXPECT_THAT(failure_with(spoilt, [](const Array& a) { return svd(a).s; }), HasSubstr("NaN"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return solve(regular({2, 3, 3}), regular({4, 3, 3})); }),
              AllOf(HasSubstr("(2, 3, 3)"), HasSubstr("(4, 3, 3)")));
}

TEST_P(ArrayFactors, DiagonalsNormsAndRanksOfSmallMatrices) {
  const Array a = reshape(arange(rt(), 12), {2, 2, 3});
  EXPECT_THAT(doubles_of(diagonal(a, 1)), ElementsAre(1, 5, 7, 11));
  EXPECT_THAT(doubles_of(diagonal(a[1])), ElementsAre(6, 10));
  EXPECT_THAT(diagonal(a, -7).shape(), ElementsAre(2, 0));
  EXPECT_THAT(doubles_of(trace(a, -1)), ElementsAre(3, 9));
  EXPECT_THAT(doubles_of(matrix_norm(a, MatrixNorm::highest_row)), ElementsAre(12, 30));
  EXPECT_THAT(doubles_of(matrix_norm(a, MatrixNorm::lowest_col)), ElementsAre(3, 15));
  EXPECT_NEAR(matrix_norm(a)[0].item<double>(), std::sqrt(55.0), 1e-14);
  EXPECT_NEAR(vector_norm(a[0] * 1e200, all_axes, {.order = 3}).item<double>() / 1e200,
              std::cbrt(225.0), 1e-14);
  EXPECT_THAT(doubles_of(matrix_rank(stack({a[0], a[0] * 0, ones_like(a[0])}))),
              ElementsAre(2, 0, 1));
  EXPECT_LT(gap_between(lstsq(matrix_transpose(a[0]), a[{1, 0}]),
                        from_host(rt(), {2}, std::vector{-1., 2.})),
            1e-13);
}

TEST_P(ArrayFactors, QuantilesAndGapsOverAnyAxes) {
  Array a = reshape(arange(rt(), 12.0), {2, 2, 3});
  EXPECT_THAT(doubles_of(quantiles(a, {0, 0.5}, {0, 2})), ElementsAre(0, 3, 4, 7));
  EXPECT_THAT(quantiles(a, {0.5}, all_axes, {.keepdims = true}).shape(), ElementsAre(1, 1, 1, 1));
  a.set({0, 0, 0}, NAN);
  EXPECT_THAT(doubles_of(quantiles(a, {0.5, 1}, all_axes, {.skips_nan = true})),
              ElementsAre(6, 11));
  EXPECT_THAT(doubles_of(nanmean(a, {1, 2})), ElementsAre(3, 8.5));
  EXPECT_THAT(doubles_of(nanvar(a, {1, 2}, {.ddof = 1})), ElementsAre(2.5, 3.5));
  EXPECT_THAT(doubles_of(nanmin(a, {0, 1})), ElementsAre(3, 1, 2));
  EXPECT_EQ(nansum(a).item<double>(), 66);
}

}  // namespace
}  // namespace spillway::test
