// Cell-wise operations on sparse matrices.
#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "tests/runtime/sparse_shapes.hpp"
#include "tests/support/fixture.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;
using reference::transpose;
using sparse_shapes::name_of;
using sparse_shapes::shapes;

SPILLWAY_SUITE(SparseCellwise, all_configurations());

struct SparseUnary {
  const char* name;
  Doubles (*function)(const Doubles&);
  Cell (*twin)(Cell);
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are whole expressions
#define UNARY(expression, twin)                                                                   \
  SparseUnary {                                                                                   \
    #expression, [](const Doubles& x) { return expression; }, [](Cell x) -> Cell { return twin; } \
  }
// NOLINTEND(bugprone-macro-parentheses)

void check_unary(const Doubles& s, const HostMatrix& host, const std::vector<SparseUnary>& cases,
                 bool stays_sparse) {
  for (const auto& [name, function, twin] : cases) {
    const Doubles got = function(s);
    EXPECT_EQ(got.is_sparse(), stays_sparse) << name;
    EXPECT_TRUE(matches(got, reference::map(host, twin), {function_ulps * epsilon<double>}))
        << name;
  }
}

TEST_P(SparseCellwise, WhatKeepsZerosStaysSparse) {
  std::vector cases{UNARY(-x, -x),
                    UNARY(x * 3, x * 3),
                    UNARY(x / 4, x / 4),
                    UNARY(x + 0, x),
                    UNARY(sqrt(x), std::sqrt(x)),
                    UNARY(pow(x, 2), x * x),
                    UNARY(x > 0.5, x > 0.5),
                    UNARY(maximum(x, 0), std::max<Cell>(x, 0)),
                    UNARY(0 - x, -x),
                    UNARY(pow(x, 3), x * x * x),
                    UNARY(abs(x), std::abs(x)),
                    UNARY(sign(x), (x > 0) - (x < 0)),
                    UNARY(round(x), std::nearbyint(x)),
                    UNARY(floor(x), std::floor(x)),
                    UNARY(ceil(x), std::ceil(x)),
                    UNARY(is_nan(sqrt(x)), x < 0),
                    UNARY(tanh(x), std::tanh(x)),
                    UNARY(log1p(x), std::log1p(x)),
                    UNARY(erf(x), std::erf(x)),
                    UNARY(pow(abs(x), 1.5), std::pow(std::abs(x), 1.5L)),
                    UNARY(expm1(x), std::expm1(x)),
                    UNARY(sin(x), std::sin(x)),
                    UNARY(tan(x), std::tan(x)),
                    UNARY(asin(x), std::asin(x)),
                    UNARY(atan(x), std::atan(x)),
                    UNARY(sinh(x), std::sinh(x)),
                    UNARY(minimum(x, 0.5), std::min<Cell>(x, 0.5)),
                    UNARY(mod(x, 2), x - 2 * std::floor(x / 2)),
                    UNARY(floor_div(x, 2), std::floor(x / 2)),
                    UNARY(x < 0, x < 0),
                    UNARY(x <= -0.5, x <= -0.5),
                    UNARY(x >= 0.5, x >= 0.5),
                    UNARY(0.5 < x, 0.5 < x),
                    UNARY(x == 0.5, x == 0.5),
                    UNARY(x != 0, x != 0)};
  if (on_gpu()) cases.resize(8);
  const HostMatrix host = random_sparse(40, 45, Seed{1}) / scalar(4);
  check_unary(upload_sparse(rt(), host), host, cases, true);
}

TEST_P(SparseCellwise, WhatFillsZerosIsDense) {
  std::vector cases{UNARY(x + 1, x + 1),
                    UNARY(exp(x), std::exp(x)),
                    UNARY(1 / x, 1 / x),
                    UNARY(x == 0, x == 0),
                    UNARY(1 - x, 1 - x),
                    UNARY(log(x), std::log(x)),
                    UNARY(cos(x), std::cos(x)),
                    UNARY(acos(x), std::acos(x)),
                    UNARY(cosh(x), std::cosh(x)),
                    UNARY(sigmoid(x), 1 / (1 + std::exp(-x))),
                    UNARY(pow(x, 0), std::pow(x, 0)),
                    UNARY(pow(x, -1), 1 / x),
                    UNARY(erfc(x), std::erfc(x)),
                    UNARY(pow(2, x), std::exp2(x)),
                    UNARY(mod(x, 0), x * not_a_number),
                    UNARY(maximum(x, 0.5), std::max<Cell>(x, 0.5)),
                    UNARY(minimum(x, -0.5), std::min<Cell>(x, -0.5)),
                    UNARY(maximum(x, std::nan("")), x * not_a_number),
                    UNARY(x < 0.5, x < 0.5),
                    UNARY(x <= 0, x <= 0),
                    UNARY(x >= 0, x >= 0),
                    UNARY(x > -0.5, x > -0.5),
                    UNARY(x != 0.5, x != 0.5)};
  if (on_gpu()) cases.resize(4);
  const HostMatrix host = random_sparse(40, 45, Seed{2}) / scalar(4);
  check_unary(upload_sparse(rt(), host), host, cases, false);
}

#undef UNARY

TEST_P(SparseCellwise, SparseWithSparse) {
  for (const auto [rows, cols] : shapes) {
    SCOPED_TRACE(name_of({rows, cols}));
    const HostMatrix a = random_sparse(rows, cols, Seed{3});
    const HostMatrix b = random_sparse(rows, cols, Seed{4}, 0.3L);
    const Doubles s = upload_sparse(rt(), a);
    const Doubles t = upload_sparse(rt(), b);
    EXPECT_TRUE(is_sparse_with(s + t, a + b));
    EXPECT_TRUE(is_sparse_with(s * t, a * b));
    EXPECT_TRUE(is_sparse_with(s < t, reference::zip(a, b, std::less<>())));
    EXPECT_TRUE(is_dense_with(s == t, reference::zip(a, b, std::equal_to<>())));
    EXPECT_TRUE(is_sparse_with(s + 2 * s, a * scalar(3)));
    EXPECT_EQ((s - upload_sparse(rt(), a)).nnz(), 0);
  }
}

TEST_P(SparseCellwise, OperandsMayBeTransposed) {
  const HostMatrix a = random_sparse(75, 109, Seed{5});
  const HostMatrix b = random_sparse(109, 75, Seed{6});
  const Doubles s = upload_sparse(rt(), a);
  const Doubles t = upload_sparse(rt(), b);
  EXPECT_TRUE(is_sparse_with(s - t.t(), a - transpose(b)));
  EXPECT_TRUE(is_sparse_with(s.t() - t, transpose(a) - b));
  EXPECT_TRUE(is_sparse_with(s.t() * t, transpose(a) * b));
  EXPECT_TRUE(is_sparse_with(s * upload(b).t(), a * transpose(b)));
  EXPECT_TRUE(is_sparse_with(s.t() * upload(numbered(109, 1)), transpose(a) * numbered(109, 1)));
  EXPECT_TRUE(is_dense_with(s.t() + upload(b), transpose(a) + b));

  const HostMatrix c = random_sparse(75, 75, Seed{7});
  const Doubles square = upload_sparse(rt(), c);
  EXPECT_TRUE(is_sparse_with(square - square.t(), c - transpose(c)));
  EXPECT_TRUE(is_sparse_with(square * square.t(), c * transpose(c)));
}

TEST_P(SparseCellwise, DenseOperandsBroadcast) {
  for (const auto [rows, cols] : shapes) {
    const HostMatrix a = random_sparse(rows, cols, Seed{8});
    const Doubles s = upload_sparse(rt(), a);
    for (const Extents other : {Extents{rows, cols}, {rows, 1}, {1, cols}, {1, 1}}) {
      SCOPED_TRACE(name_of({rows, cols}) + " with " + name_of(other));
      const HostMatrix b = random_integers(other.rows, other.cols, Seed{9}, 1, 9);
      const Doubles d = upload(b);
      EXPECT_TRUE(is_sparse_with(d * s, a * b));
      EXPECT_TRUE(is_sparse_with(s / (d + 1), a / (b + scalar(1)), {epsilon<double>}));
      EXPECT_TRUE(is_dense_with(s + 0.5 * d, a + scalar(0.5) * b));
    }
    EXPECT_THROW((void)(s * upload(numbered(rows, cols + 1))), ShapeError);
  }
}

TEST_P(SparseCellwise, SparseVectorsBroadcast) {
  const HostMatrix a = random_sparse(75, 109, Seed{10}, 0.3L);
  const HostMatrix row = random_sparse(1, 109, Seed{11}, 0.3L);
  const HostMatrix column = random_sparse(75, 1, Seed{12}, 0.3L);
  const Doubles s = upload_sparse(rt(), a);
  const Doubles r = upload_sparse(rt(), row);
  const Doubles c = upload_sparse(rt(), column);
  EXPECT_TRUE(is_sparse_with(s * r, a * row));
  EXPECT_TRUE(is_sparse_with(c * s, a * column));
  EXPECT_TRUE(matches(s + r, a + row));
  EXPECT_TRUE(matches(c * r, column * row));
  EXPECT_TRUE(matches(upload(a) * c, a * column));
}

TEST_P(SparseCellwise, PendingDenseWorkIsSampled) {
  const HostMatrix a = random_sparse(75, 109, Seed{13});
  const HostMatrix b = random_integers(90, 120, Seed{14});
  const Doubles s = upload_sparse(rt(), a);
  const Doubles d = upload(b);
  const HostMatrix part = reference::slice(b, {5, 80}, {11, 120});
  EXPECT_TRUE(is_sparse_with(s * (d + 1).slice({5, 80}, {11, 120}), a * (part + scalar(1))));
  EXPECT_TRUE(is_sparse_with(s * d.t().slice({11, 120}, {5, 80}).t(), a * part));
  EXPECT_TRUE(
      is_sparse_with(s * d.slice({7, 8}, {2, 111}), a * reference::slice(b, {7, 8}, {2, 111})));
  const Doubles noise = rt().random_uniform<double>(75, 109, 1);
  const Doubles scaled = (s != 0) * noise;
  EXPECT_TRUE(is_sparse_with(scaled, reference::where(a, download(noise), scalar(0))));
  EXPECT_TRUE(is_sparse_with(s.slice(all, {0, 75}) * rt().identity<double>(75),
                             reference::diag(reference::diag(a))));
}

TEST_P(SparseCellwise, UnstoredZerosStayZeroWhateverTheyMeet) {
  const Doubles s = upload_sparse(rt(), table({{0, 2, 0}, {-1, 0, 0}}));
  const HostMatrix wild = table({{infinity, infinity, not_a_number}, {not_a_number, 0, 0}});
  const HostMatrix product = table({{0, infinity, 0}, {not_a_number, 0, 0}});
  EXPECT_TRUE(is_sparse_with(s * upload(wild), product));
  EXPECT_TRUE(is_sparse_with(upload_sparse(rt(), wild) * s, product));
  EXPECT_TRUE(is_sparse_with(s / upload(wild), table({{0, 0, 0}, {not_a_number, 0, 0}})));
  EXPECT_TRUE(is_sparse_with(s / 0, table({{0, infinity, 0}, {-infinity, 0, 0}})));
  EXPECT_TRUE(
      is_sparse_with(s * std::nan(""), table({{0, not_a_number, 0}, {not_a_number, 0, 0}})));
  EXPECT_TRUE(is_sparse_with(s / s, table({{0, 1, 0}, {1, 0, 0}})));
  EXPECT_TRUE(matches(upload(wild) * s.slice({0, 1}), table({{0, infinity, 0}, {0, 0, 0}})));
}

TEST_P(SparseCellwise, Where) {
  const HostMatrix a = random_sparse(75, 109, Seed{15});
  const HostMatrix b = random_sparse(75, 109, Seed{16});
  const HostMatrix c = random_integers(75, 109, Seed{17}, 0, 2);
  const Doubles s = upload_sparse(rt(), a);
  const Doubles t = upload_sparse(rt(), b);
  const Doubles d = upload(c);
  EXPECT_TRUE(is_sparse_with(where(s, d, 0), reference::where(a, c, scalar(0))));
  EXPECT_TRUE(is_sparse_with(where(s.cast<Index>(), d, t), reference::where(a, c, b)));
  EXPECT_TRUE(is_sparse_with(where(d, s, t), reference::where(c, a, b)));
  EXPECT_TRUE(is_sparse_with(where(d, 0, t), reference::where(c, scalar(0), b)));
  EXPECT_TRUE(is_sparse_with(where(s, 2.0F, 0.0F), reference::where(a, scalar(2), scalar(0))));
  EXPECT_TRUE(is_dense_with(where(s, t, d), reference::where(a, b, c)));
  EXPECT_TRUE(is_dense_with(where(d, 1, t), reference::where(c, scalar(1), b)));
}

TEST_P(SparseCellwise, CastsStaySparse) {
  const HostMatrix host = random_sparse(75, 109, Seed{18}) / scalar(2);
  const HostMatrix truncated = reference::map(host, [](Cell x) { return std::trunc(x); });
  const Doubles s = upload_sparse(rt(), host);
  EXPECT_TRUE(is_sparse_with(s.cast<double>(), host));
  EXPECT_TRUE(is_sparse_with(s.t().cast<float>(), transpose(host)));
  const Matrix<Index> whole = s.cast<Index>();
  EXPECT_TRUE(is_sparse_with(whole, truncated));
  EXPECT_TRUE(has_entries(whole, csr_of<Index>(truncated)));
  EXPECT_TRUE(is_sparse_with((whole * 3).cast<float>(), truncated * scalar(3)));
}

TEST_P(SparseCellwise, UpdatesLeaveCopiesAlone) {
  const HostMatrix host = random_sparse(75, 109, Seed{19});
  Doubles s = upload_sparse(rt(), host);
  const Doubles copy = s;
  s *= 3;
  s -= copy;
  EXPECT_TRUE(is_sparse_with(s, host * scalar(2)));
  EXPECT_TRUE(is_sparse_with(copy, host));
}

}  // namespace
}  // namespace spillway::test
