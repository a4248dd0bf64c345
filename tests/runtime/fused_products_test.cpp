// Kernels that end in a second product, or in the best cells of their rows. The CPU, and cards
// without such kernels, take the same expressions by other ways.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <sstream>
#include <string>

#include "tests/support/fixture.hpp"
#include "tests/support/products.hpp"

namespace spillway::test {
namespace {

class FusedProducts : public ConfiguredTest {
 protected:
  [[nodiscard]] Index sized(Index on_a_gpu) const {
    return on_gpu() ? on_a_gpu : on_a_gpu / 40 + 3;
  }

  /// Where there are such kernels, the plan must have one that is described so.
  template <class T>
  void expect_kernel(const Matrix<T>& result, const std::string& description) {
    if (!on_gpu() || !has_own_products(options())) return;
    std::ostringstream plan;
    explain(result, plan);
    EXPECT_THAT(plan.str(), testing::HasSubstr(description));
  }

  template <Real T>
  Matrix<T> whole(Index rows, Index cols, std::uint64_t seed) {
    return whole_numbers<T>(rt(), rows, cols, seed);
  }

  template <Real T>
  void check_second_product(Index rows, Index inner, Index cols, Index width) {
    const Matrix<T> a = whole<T>(sized(rows), inner, 1);
    const Matrix<T> b = whole<T>(sized(cols), inner, 2).t();
    const Matrix<T> factor = whole<T>(b.cols(), width, 3);
    const Matrix<T> row = whole<T>(1, b.cols(), 4);
    const auto cells = [&] { return sign(matmul(a, b) + row); };
    const Matrix<T> product = matmul(cells(), factor);
    expect_kernel(product, "matmul, add, sign -> matmul");
    EXPECT_TRUE(is_product_of<T>(rt(), product.eval(), cells().eval(), factor)) << width;
  }

  template <Real T>
  void check_attention(Index rows, Index inner, Index cols, Index width) {
    const Matrix<T> q = rt().random_normal<T>(sized(rows), inner, 1).eval();
    const Matrix<T> k = rt().random_normal<T>(sized(cols), inner, 2).eval();
    const Matrix<T> v = rt().random_normal<T>(k.rows(), width, 3).eval();
    // The first rows have no weight at all in their first tiles and blocks.
    const auto scores = [&] {
      return where(rt().arange<T>(k.rows()).t() + rt().arange<T>(q.rows()) >= k.rows() - 1,
                   matmul(q, k.t()) / 4, -std::numeric_limits<T>::infinity());
    };
    const Matrix<T> fused = matmul(softmax(scores()), v);
    expect_kernel(fused, "where -> softmax, matmul");
    const Matrix<double> wanted =
        matmul(softmax(scores().template cast<double>()).eval(), v.template cast<double>());
    EXPECT_LT(max(abs(fused.template cast<double>() - wanted)).item(),
              40 * std::numeric_limits<T>::epsilon())
        << width;
  }

  template <Real T>
  void check_gradient(Index rows, Index features, Index classes) {
    const Matrix<T> x = whole<T>(sized(rows), features, 1);
    const Matrix<T> w = whole<T>(features, classes, 2);
    const auto errors = [&] {
      const Matrix<T> logits = matmul(x, w);
      return (logits == max(logits, per_row)) - (logits < 0);
    };
    const auto [gradient, totals] = [&] {
      const Matrix<T> error = errors();
      return std::pair(matmul(x.t(), error), sum(error, per_col));
    }();
    expect_kernel(matmul(x.t(), errors()), "subtract -> matmul");
    eval(gradient, totals);
    const Matrix<T> stored = errors().eval();
    EXPECT_TRUE(is_product_of(rt(), gradient, x.t(), stored)) << classes;
    EXPECT_EQ(differing(totals, sum(stored, per_col)), 0) << classes;
  }

  template <Real T>
  void check_best(Index rows, Index cols, Index k, const Matrix<T>& row) {
    const Matrix<T> a = whole<T>(sized(rows), 20, 1);
    const Matrix<T> b = whole<T>(cols, 20, 2).t();
    const auto cells = [&] { return matmul(a, b) + row; };
    const Matrix<T> stored = cells().eval();
    for (const bool highest : {false, true}) {
      const auto best_of = [&](const Matrix<T>& m) {
        return highest ? largest(m, k, per_row) : smallest(m, k, per_row);
      };
      const auto fused = best_of(cells());
      expect_kernel(fused.values, "matmul, add -> k");
      const auto wanted = best_of(stored);
      EXPECT_EQ(differing(fused.positions, wanted.positions), 0) << k << ' ' << highest;
      EXPECT_EQ(differing(fused.values, wanted.values), 0) << k << ' ' << highest;
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Api, FusedProducts, testing::ValuesIn(with_ragged_blocks()),
                         testing::PrintToStringParamName());

TEST_P(FusedProducts, EndInASecondProduct) {
  check_second_product<float>(1301, 45, 4610, 100);
  check_second_product<float>(9001, 200, 501, 7);
  check_second_product<double>(2100, 20, 2051, 33);
}

TEST_P(FusedProducts, TakeCellwiseWorkOnALongOperand) {
  const Matrix<double> x = whole<double>(sized(20'003), 301, 1);
  const Matrix<float> centre = whole<float>(1, 301, 2);
  const Matrix<float> weights = whole<float>(x.rows(), 1, 3);
  const Matrix<float> axes = whole<float>(301, 10, 4);
  const auto cells = [&] { return (x.cast<float>() - centre) * weights; };
  const Matrix<float> scores = matmul(cells(), axes);
  expect_kernel(scores, "cast, subtract, multiply -> matmul");
  EXPECT_TRUE(is_product_of<float>(rt(), scores.eval(), cells().eval(), axes));
}

TEST_P(FusedProducts, TakeCellwiseWorkOnTheirLeftOperandAndEndInMore) {
  const auto check = [&]<class T>(T, Index inner, Index cols, bool is_transposed) {
    const Index rows = sized(30'001);
    const Matrix<T> x = is_transposed ? whole<T>(inner, rows, 1).t()
                                      : whole<T>(rows + 2, inner, 1).slice({2, rows + 2});
    const Matrix<T> centre = whole<T>(inner, 1, 2).t();
    Matrix<T> weights = whole<T>(rows, 1, 3);
    weights.set({5, 6}, all, INFINITY);
    weights.eval();
    const Matrix<T> right = whole<T>(inner, cols, 4);
    const auto cells = [&] { return (x - centre + 1) * weights; };
    const Matrix<T> fused = sum(abs(matmul(cells(), right)), per_row);
    if (!is_transposed) expect_kernel(fused, "subtract, add, multiply, matmul, abs");
    EXPECT_EQ(differing(fused, sum(abs(matmul(cells().eval(), right)), per_row)), 0) << inner;
  };
  check(0.0F, 21, 20, false);
  check(0.0, 15, 7, true);
  check(0.0F, 70, 130, false);
  check(0.0, 50, 40, false);
}

TEST_P(FusedProducts, TakeCellwiseWorkOnATallOperand) {
  const Matrix<double> x = whole<double>(sized(40'003), 150, 1);
  const Matrix<double> centre = whole<double>(1, 150, 2);
  const Matrix<double> y = whole<double>(x.rows(), 19, 3);
  const Matrix<double> product = matmul((x - centre).t(), y);
  expect_kernel(product, "subtract -> matmul");
  EXPECT_TRUE(is_product_of<double>(rt(), product.eval(), (x - centre).eval().t(), y));
}

TEST_P(FusedProducts, KeepARunningSoftmax) {
  check_attention<float>(1301, 64, 4610, 128);
  check_attention<float>(9001, 16, 1000, 20);
  check_attention<float>(500, 16, 20'001, 20);
  check_attention<double>(2100, 24, 2051, 9);
}

TEST_P(FusedProducts, KeepInfinitiesAndNanToTheirRowsAndColumns) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Matrix<float> scores = rt().random_normal<float>(sized(2000), sized(2400), 1);
  Matrix<float> v = rt().random_uniform<float>(scores.cols(), 6, 2) + 1;
  scores.set({3, 4}, all, -infinity);
  scores.set({4, 5}, {40, 41}, infinity);
  scores.set({5, 6}, {41, 42}, NAN);
  v.set({7, 8}, {1, 2}, infinity);
  v.set(all, {2, 3}, 3e38F);
  eval(scores, v);
  const Matrix<float> got = matmul(softmax(scores), v);
  expect_kernel(got, "softmax, matmul");
  const Matrix<float> wanted = matmul(softmax(scores).eval(), v);
  EXPECT_EQ(differing(is_nan(got), is_nan(wanted)), 0);
  EXPECT_EQ(differing(is_finite(got), is_finite(wanted)), 0);
  EXPECT_EQ(sum(is_nan(got)).item(), 3 * 6);
  EXPECT_LT(max(where(is_finite(wanted), abs(got / wanted - 1), 0)).item(), 1e-5);
}

TEST_P(FusedProducts, HaveTheSameBitsWhetherTheirOperandIsComputedOrLoaded) {
  const Matrix<float> w = (rt().random_uniform<float>(sized(2101), 20, 1) + 1).eval();
  const Matrix<float> h = (rt().random_uniform<float>(20, sized(2201), 2) + 1).eval();
  const Matrix<float> stored = matmul(w, h).eval();
  EXPECT_EQ(differing(matmul(1 / matmul(w, h), h.t()), matmul(1 / stored, h.t())), 0);
}

TEST_P(FusedProducts, SumDownTheirColumnsBesideOtherReductions) {
  check_gradient<double>(30'001, 250, 10);
  check_gradient<double>(70'001, 60, 50);
  check_gradient<float>(30'001, 200, 27);
  check_gradient<float>(70'001, 61, 3);
}

TEST_P(FusedProducts, OfAMixtureShareOneKernel) {
  const Matrix<double> x = whole<double>(sized(100'003), 40, 1);
  const Matrix<double> squares = (x * x).eval();
  const Matrix<double> a = whole<double>(40, 24, 2);
  const Matrix<double> b = whole<double>(40, 24, 3);
  const auto shares = [&] { return sign(matmul(squares, a) - matmul(x, b)); };
  const Matrix<double> moments = [&] {
    const Matrix<double> own = shares();
    return matmul(own.t(), x) + 1000 * matmul(own.t(), squares);
  }();
  expect_kernel(moments, "matmul, matmul, subtract, sign -> matmul, matmul");
  EXPECT_TRUE(is_product_of<double>(rt(), moments.eval(), shares().eval().t(), x + 1000 * squares));
}

TEST_P(FusedProducts, EndInTheBestOfTheirRows) {
  const Index cols = on_gpu() ? 9001 : 300;
  check_best<float>(1301, cols, 10, whole<float>(1, cols, 3));
  check_best<double>(1301, cols, 3, whole<double>(1, cols, 3));
  // Too few are numbers, or finite, to fill a list.
  const Matrix<float> rare = rt().random_uniform<float>(1, cols, 4) * cols;
  check_best<float>(700, cols, 32, where(rare < 9, 0, rare * NAN).eval());
  check_best<float>(700, cols, 32, where(rare < 9, 0, rare * -INFINITY).eval());
}

TEST_P(FusedProducts, KeepTheirBitsOnAnyDevicesAndBudget) {
  const auto results = [&](int split, Bytes budget) {
    Options changed = options();
    changed.split = split;
    changed.device_memory = budget;
    restart(changed);
    const Matrix<float> x = rt().random_normal<float>(sized(3000), 64, 1).eval();
    const Matrix<double> tall = rt().random_normal<double>(sized(200'000), 64, 2).eval();
    const Matrix<double> w = rt().random_normal<double>(64, 10, 3).eval();
    return std::pair(matmul(softmax(matmul(x, x.t()) / 9), x).to_vector(),
                     matmul(tall.t(), softmax(matmul(tall, w))).to_vector());
  };
  const auto roomy = results(1, 1_GiB);
  EXPECT_EQ(results(3, 1_GiB), roomy);
  EXPECT_EQ(results(1, on_gpu() ? 80_MiB : 1_MiB), roomy);
}

}  // namespace
}  // namespace spillway::test
