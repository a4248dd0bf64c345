// Products of any size within fused kernels, and `float` on the tensor cores.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <sstream>

#include "tests/support/fixture.hpp"
#include "tests/support/products.hpp"

namespace spillway::test {
namespace {

using Floats = Matrix<float>;
using testing::HasSubstr;

SPILLWAY_SUITE(TiledProducts, with_ragged_blocks());

/// An expression must give the same within the product's kernel as on the stored product.
template <Real T, class Expression>
void expect_same_when_fused(Runtime& rt, const Matrix<T>& a, const Matrix<T>& b,
                            const Expression& of) {
  const Matrix<T> stored = matmul(a, b).eval();
  EXPECT_TRUE(is_product_of(rt, stored, a, b));
  const auto fused = of(matmul(a, b));
  EXPECT_EQ(differing(fused, of(stored)), 0);
}

template <Real T>
void expect_every_ending(Runtime& rt, Index rows, Index inner, Index cols) {
  using M = Matrix<T>;
  const M a = whole_numbers<T>(rt, rows, inner, 1);
  const M b = whole_numbers<T>(rt, cols, inner, 2).t();
  const M row = whole_numbers<T>(rt, 1, cols, 3);
  const M column = whole_numbers<T>(rt, rows, 1, 4);
  const M cells = whole_numbers<T>(rt, rows, cols, 5);
  const auto check = [&](const auto& of) { expect_same_when_fused(rt, a, b, of); };
  check([&](const M& p) { return maximum(p + row, column) * cells; });
  check([&](const M& p) { return argmin(row - 2 * p, per_row); });
  check([&](const M& p) { return sum(abs(p) * row, per_row) + column; });
  check([&](const M& p) { return sum(p * cells, per_col); });
  check([&](const M& p) { return argmax(p, per_col); });
  check([&](const M& p) { return argmax(p + rt.arange<T>(rows) - rt.arange<T>(cols).t()); });
  check([&](const M& p) { return sum(min(p, per_row).template cast<Index>()); });
  check([&](const M& p) { return (p - max(p, per_row)) * sum(p == max(p, per_row), per_row); });
}

TEST_P(TiledProducts, EndInAnythingWhenRowsSpanBlocks) {
  expect_every_ending<float>(rt(), on_gpu() ? 1301 : 131, on_gpu() ? 45 : 13,
                             on_gpu() ? 4600 : 150);
}

TEST_P(TiledProducts, EndInAnythingWhenRowsSpanTiles) {
  expect_every_ending<double>(rt(), on_gpu() ? 7001 : 301, on_gpu() ? 70 : 3, on_gpu() ? 203 : 31);
}

TEST_P(TiledProducts, EndInAnythingWhenATileHoldsTheRow) {
  expect_every_ending<float>(rt(), on_gpu() ? 30001 : 301, on_gpu() ? 160 : 16, 27);
}

TEST_P(TiledProducts, TakeOperandsAsTheyLie) {
  const auto check = [&]<class T>(T, Index rows, Index cols) {
    const Index inner = on_gpu() ? 300 : 9;
    const Matrix<T> a = whole_numbers<T>(rt(), inner, rows, 1).t();
    const Matrix<T> b = whole_numbers<T>(rt(), inner, cols, 2);
    EXPECT_TRUE(is_product_of(rt(), matmul(a, b).eval(), a, b));
    // Cells beside a slice must not be read.
    Matrix<T> around = whole_numbers<T>(rt(), rows, inner + 4, 3);
    around.set(all, {inner + 1, inner + 4}, rt().template full<T>(1, 1, NAN));
    around.eval();
    for (const Index first : {0, 1}) {
      const Matrix<T> part = around.slice(all, {first, inner + 1});
      const Matrix<T> right = whole_numbers<T>(rt(), part.cols(), cols, 4);
      EXPECT_TRUE(is_product_of(rt(), matmul(part, right).eval(), part, right)) << first;
    }
  };
  check(0.0F, on_gpu() ? 17000 : 90, 60);
  check(0.0, on_gpu() ? 40000 : 90, 10);
}

TEST_P(TiledProducts, AreNeverWrittenOnTheWayToAReduction) {
  if (!has_own_products(options())) GTEST_SKIP() << "this card leaves them to cuBLAS";
  const Floats points = whole_numbers<float>(rt(), on_gpu() ? 3000 : 300, 8, 1);
  std::ostringstream plan;
  explain(sum(exp(-abs(matmul(points, points.t()))), per_row), plan);
  EXPECT_THAT(plan.str(), HasSubstr("matmul, abs, negate, exp -> row sum"));
}

TEST_P(TiledProducts, WithAFewLongVectorsShareOnePassOverTheOtherOperand) {
  Options larger = options();
  larger.block_size = 4_MiB;
  restart(larger);
  const Floats column = whole_numbers<float>(rt(), 1030, 1, 1);
  const Floats row = whole_numbers<float>(rt(), 1, 4100, 2);
  const Floats vectors = whole_numbers<float>(rt(), 4100, 3, 3);
  const auto gaps = [&] { return abs(column - row); };
  const Floats product = matmul(gaps(), vectors);
  std::ostringstream plan;
  explain(product, plan);
  EXPECT_THAT(plan.str(), HasSubstr("-> row sum, row sum, row sum"));
  EXPECT_TRUE(is_product_of(rt(), product.eval(), gaps(), vectors));
  EXPECT_EQ(differing(matmul(vectors.t(), gaps().t()), product.t()), 0);
}

TEST_P(TiledProducts, OfACentredOrWeightedMatrixWithItselfAreRightAndStoreNoOperand) {
  const bool stores_none = has_own_products(options());
  const auto check = [&]<class T>(T, Index rows, Index cols) {
    using M = Matrix<T>;
    const M x = whole_numbers<T>(rt(), rows + 1, cols, 1).slice({1, rows + 1});
    const M centre = whole_numbers<T>(rt(), cols, 2, 2).slice(all, {1, 2}).t();
    const M weights = whole_numbers<T>(rt(), rows, 3, 3).slice(all, {2, 3});
    const auto expect_right = [&](const M& left, const M& right) {
      const M product = matmul(left.t(), right);
      std::ostringstream plan;
      explain(product, plan);
      EXPECT_EQ(testing::Value(plan.str(), testing::ContainsRegex("= (subtract|multiply)")),
                !stores_none)
          << plan.str();
      EXPECT_TRUE(is_product_of(rt(), product.eval(), left.t(), right)) << rows << " x " << cols;
    };
    expect_right(x - centre, x - centre);
    expect_right(x, weights * x);
    expect_right((x - centre) * weights, x - centre);
    const M other = whole_numbers<T>(rt(), 1, cols, 4);
    EXPECT_TRUE(is_product_of(rt(), matmul((x - centre).t(), weights * (x - other)).eval(),
                              (x - centre).t(), weights * (x - other)));
  };
  check(0.0, on_gpu() ? 9001 : 701, on_gpu() ? 202 : 30);
  check(0.0F, on_gpu() ? 20003 : 2001, 7);
  if (on_gpu()) check(0.0F, 20003, 64);
}

class GpuFloatProducts : public RuntimeFixture {
 protected:
  [[nodiscard]] Options options() const override {
    return {.devices = "cuda:0", .device_memory = 4_GiB};
  }

  /// Inner extents for a fused kernel, for a plain one, and for one that cuts the sum into parts.
  static constexpr std::array<Index, 4> inners{32, 200, 1100, 8192};
  static constexpr Index side = 1408;

  static Index height(Index inner) { return inner > 4096 ? 512 : 2 * side; }
};

// A BLAS adds each term in turn with one rounding, and so does the host here.
TEST_F(GpuFloatProducts, AreAsAccurateAsPlainArithmetic) {
  using Draw = std::function<Floats(Index, Index, std::uint64_t)>;
  const Draw normal = [&](auto... sizes) { return rt().random_normal<float>(sizes...); };
  const Draw positive = [&](auto... sizes) { return rt().random_uniform<float>(sizes...); };
  const Draw scaled = [&](Index rows, Index cols, std::uint64_t seed) {
    return normal(rows, cols, seed) * exp(8 * normal(rows, cols, seed + 2));
  };
  for (const Index inner : inners) {
    for (const Draw* draw : {&normal, &positive, &scaled}) {
      const Floats a = (*draw)(height(inner), inner, 1).eval();
      const Floats b = (*draw)(inner, side, 2).eval();
      constexpr Index sample = 48;
      const auto got = matmul(a, b).eval().slice({0, sample}, {0, sample}).to_vector();
      const auto left = a.slice({0, sample}).to_vector();
      const auto right = b.t().slice({0, sample}).to_vector();
      double ours = 0;
      double plain = 0;
      for (Index cell = 0; cell < sample * sample; ++cell) {
        float rounded = 0;
        double exact = 0;
        double size = 0;
        for (Index k = 0; k < inner; ++k) {
          const float x = left[cell / sample * inner + k];
          const float y = right[cell % sample * inner + k];
          rounded = std::fma(x, y, rounded);
          exact += double{x} * y;
          size += std::abs(double{x} * y);
        }
        ours += std::pow((got[cell] - exact) / size, 2);
        plain += std::pow((rounded - exact) / size, 2);
      }
      EXPECT_LE(std::sqrt(ours), 2 * std::sqrt(plain)) << inner << " terms";
    }
  }
}

TEST_F(GpuFloatProducts, WithTheIdentityAreExactFromSubnormalsToTheLargest) {
  for (const Index inner : {Index{200}, Index{1100}}) {
    const auto powers = rt().random_uniform<double>(8 * side, inner, 1) * 277 - 149;
    const auto signs = sign(rt().random_normal<double>(8 * side, inner, 2));
    const Floats cells = (exp(powers * std::log(2.0)) * signs).cast<float>().eval();
    const Floats unit = rt().identity<float>(inner).to_dense().eval();
    EXPECT_EQ(differing(matmul(cells, unit), cells), 0) << inner;
    EXPECT_EQ(differing(matmul(unit, cells.t()), cells.t()), 0) << inner;
  }
}

TEST_F(GpuFloatProducts, KeepInfinitiesAndNanToTheirRowsAndColumns) {
  constexpr float most = std::numeric_limits<float>::max();
  for (const Index inner : inners) {
    Floats a = whole_numbers<float>(rt(), height(inner), inner, 1);
    Floats b = whole_numbers<float>(rt(), inner, side, 2);
    const auto put = [&](Floats& m, Index row, Index col, float value) {
      m.set({row, row + 1}, {col, col + 1}, rt().full<float>(1, 1, value));
    };
    put(a, 3, 1, INFINITY);
    put(a, 200, inner - 1, NAN);
    put(a, 511, 2, most);
    put(b, 5, 130, -INFINITY);
    put(b, 7, side - 1, NAN);
    eval(a, b);
    const Floats wanted = matmul(a.cast<double>(), b.cast<double>()).cast<float>();
    EXPECT_EQ(differing(matmul(a, b), wanted), 0) << inner;
  }
}

TEST_F(GpuFloatProducts, WithATransposeAreSymmetric) {
  const Floats points = rt().random_normal<float>(3001, 100, 1).eval();
  const Floats gram = matmul(points, points.t()).eval();
  EXPECT_EQ(differing(gram, gram.t()), 0);
}

}  // namespace
}  // namespace spillway::test
