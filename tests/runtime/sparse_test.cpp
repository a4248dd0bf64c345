// Making sparse matrices, and all operations on them but products.
#include "tests/support/sparse.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;
using Indices = std::vector<Index>;
using reference::transpose;
using testing::AllOf;
using testing::HasSubstr;

/// With tiny blocks these have narrow panels, wide panels, and tiles of the greatest height.
constexpr std::array shapes{Extents{75, 109}, Extents{9, 1100}, Extents{1100, 9}};
constexpr std::array axes{Axis::whole, per_row, per_col};

std::string name_of(Extents extents) {
  return std::to_string(extents.rows) + " x " + std::to_string(extents.cols);
}

SPILLWAY_SUITE(SparseCreation, all_configurations());

TEST_P(SparseCreation, AWorkedExample) {
  const Doubles s =
      upload_csr<double>(rt(), {{0, 3, 3, 6}, {2, 0, 2, 1, 1, 0}, {1, 2, 4, 8, -8, 16}}, 3);
  EXPECT_TRUE(is_sparse_with(s, table({{2, 0, 5}, {0, 0, 0}, {16, 0, 0}})));
  EXPECT_TRUE(
      is_dense_with(matmul(s, upload(table({{1}, {10}, {100}}))), table({{502}, {0}, {16}})));
  EXPECT_EQ(s.nnz(), 3);
  EXPECT_TRUE(has_entries(s, {{0, 2, 2, 3}, {0, 2, 0}, {2, 5, 16}}));
  EXPECT_THAT(to_string(s), AllOf(HasSubstr("sparse"), HasSubstr("16")));
}

template <Real T>
void check_conversions(Runtime& runtime, const HostMatrix& host) {
  const Csr<T> csr = csr_of<T>(host);
  const Matrix<T> dense = upload<T>(runtime, host);
  for (const Matrix<T>& s : {upload_csr(runtime, csr, host.cols()), dense.to_sparse()}) {
    EXPECT_TRUE(is_sparse_with(s, host));
    EXPECT_TRUE(is_dense_with(s.to_dense(), host));
    EXPECT_TRUE(has_entries(s, csr));
    EXPECT_EQ(s.nnz(), std::ssize(csr.values));
  }
  EXPECT_TRUE(has_entries(dense, csr));
  EXPECT_TRUE(has_entries(dense.t().to_sparse(), csr_of<T>(transpose(host))));
}

TEST_P(SparseCreation, ConversionsKeepEveryCell) {
  for (const Extents extents : shapes) {
    SCOPED_TRACE(name_of(extents));
    check_conversions<double>(rt(), random_sparse(extents.rows, extents.cols, Seed{1}));
  }
  check_conversions<double>(rt(), random_sparse(600, 530, Seed{2}, 0.0005L));
  check_conversions<float>(rt(), random_sparse(40, 70, Seed{3}, 1));
  check_conversions<float>(rt(), scalar(3));
}

TEST_P(SparseCreation, ShapesWithoutEntries) {
  for (const auto [rows, cols] : {Extents{0, 0}, {0, 5}, {5, 0}, {1, 1}, {70, 45}}) {
    SCOPED_TRACE(name_of({rows, cols}));
    const HostMatrix host(rows, cols);
    check_conversions<double>(rt(), host);
    const Doubles s = upload_sparse(rt(), host);
    EXPECT_TRUE(is_sparse_with(s.t() * 2 + s.t(), transpose(host)));
    EXPECT_TRUE(is_dense_with(s + 1, host + scalar(1)));
    EXPECT_TRUE(is_sparse_with(vstack({s, s}), HostMatrix(2 * rows, cols)));
    for (const Axis axis : axes) {
      EXPECT_TRUE(matches(sum(s, axis), reference::sum(host, axis)));
      EXPECT_TRUE(matches(prod(s, axis), reference::prod(host, axis)));
    }
  }
}

TEST_P(SparseCreation, SingleCellsCanBeRead) {
  HostMatrix host = random_sparse(75, 109, Seed{4});
  host(74, 3) = 7;
  host(3, 74) = 0;
  const Doubles s = upload_sparse(rt(), host);
  EXPECT_EQ(s.at(74, 3), 7);
  EXPECT_EQ(s.at(3, 74), 0);
  EXPECT_EQ(s.t().at(3, 74), 7);
  EXPECT_EQ(s.slice({74, 75}, {3, 4}).item(), 7);
  EXPECT_THROW((void)s.at(75, 0), ShapeError);
}

TEST_P(SparseCreation, ToSparseKeepsAllThatIsNotZero) {
  const HostMatrix host = table({{not_a_number, -0.0L, 0}, {0, -infinity, 0x1p-1074L}});
  const Doubles s = upload(host).to_sparse();
  EXPECT_TRUE(is_sparse_with(s, host));
  EXPECT_EQ(s.nnz(), 3);
  EXPECT_EQ(s.to_csr().columns, (Indices{0, 1, 2}));

  const HostMatrix whole = table({{0, highest_index}, {lowest_index, 0}});
  EXPECT_TRUE(is_sparse_with(upload<Index>(whole).to_sparse(), whole));
}

TEST_P(SparseCreation, BadCsrNamesThePosition) {
  const auto refusal = [&](const Indices& offsets, const Indices& columns, std::size_t values) {
    return failure_of<ArgumentError>([&] {
      return rt().from_csr<double>(3, 4, offsets, columns, std::vector<double>(values, 1));
    });
  };
  EXPECT_THAT(refusal({0, 2, 1, 3}, {0, 1, 2}, 3), HasSubstr("offsets[2] is 1"));
  EXPECT_THAT(refusal({1, 1, 2, 3}, {0, 1, 2}, 3), HasSubstr("offsets[0] is 1"));
  EXPECT_THAT(refusal({0, 1, 2, 9}, {0, 1, 2}, 3), HasSubstr("offsets[3] is 9"));
  EXPECT_THAT(refusal({0, 1, 2, 3}, {0, 4, 2}, 3), HasSubstr("columns[1] is 4"));
  EXPECT_THAT(refusal({0, 1, 2, 3}, {0, 1, -1}, 3), HasSubstr("columns[2] is -1"));
  EXPECT_THAT(refusal({0, 1, 2, 3}, {0, 1, 2}, 2), HasSubstr("2 values"));
  EXPECT_THAT(refusal({0, 1, 3}, {0, 1, 2}, 3), HasSubstr("4 offsets"));
  EXPECT_THAT(refusal({}, {}, 0), HasSubstr("4 offsets"));
  EXPECT_THROW((void)rt().from_csr<double>(-1, 4, {}, {}, {}), Error);
}

TEST_P(SparseCreation, FromCooAddsDuplicatesInTheirOrder) {
  constexpr Index count = 3000;
  const HostMatrix cols = random_integers(count, 1, Seed{5}, 0, 29);
  const HostMatrix values = random_matrix(count, 1, Seed{6});
  // Row 7 alone is given more entries than a tiny block holds.
  const HostMatrix rows = reference::map(random_integers(count, 1, Seed{7}, 0, 59),
                                         [](Cell row) { return row < 40 ? row : 7; });
  HostMatrix wanted(40, 30);
  for (Index i = 0; i < count; ++i) {
    Cell& cell = wanted(static_cast<Index>(rows(i, 0)), static_cast<Index>(cols(i, 0)));
    cell = static_cast<float>(cell) + static_cast<float>(values(i, 0));
  }
  EXPECT_TRUE(is_sparse_with(
      from_coo(40, 30, upload<Index>(rows), upload<Index>(cols).t(), upload<float>(values)),
      wanted));
}

TEST_P(SparseCreation, FromCooChecksItsVectors) {
  const Matrix<Index> places = rt().arange<Index>(700);
  const Doubles values = rt().full<double>(700, 1, 1);
  const auto refusal = [&](Index rows, Index cols, const Matrix<Index>& col) {
    return failure_of<ArgumentError>([&] { return from_coo(rows, cols, places, col, values); });
  };
  EXPECT_THAT(refusal(650, 700, places), HasSubstr("position 650 names row 650"));
  EXPECT_THAT(refusal(700, 700, 600 - places), HasSubstr("position 601 names column -1"));
  EXPECT_THROW((void)from_coo(700, 700, places, places.slice({0, 9}), values), ShapeError);
  const Matrix<Index> square = rt().zeros<Index>(2, 2);
  EXPECT_THROW((void)from_coo(3, 3, square, square, rt().zeros<double>(2, 2)), ShapeError);
  const Matrix<Index> none = places.slice({0, 0});
  EXPECT_TRUE(is_sparse_with(from_coo(3, 4, none, none, values.slice({0, 0})), HostMatrix(3, 4)));
}

TEST_P(SparseCreation, OneHot) {
  const HostMatrix labels = random_integers(1100, 1, Seed{8}, 0, 9);
  const HostMatrix wanted = reference::zip(labels, numbered(1, 11), std::equal_to<>());
  EXPECT_TRUE(is_sparse_with(one_hot<float>(upload<Index>(labels), 11), wanted));
  EXPECT_TRUE(is_sparse_with(one_hot<double>(rt().zeros<Index>(0, 1), 3), HostMatrix(0, 3)));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return one_hot<double>(rt().arange<Index>(9), 5); }),
              HasSubstr("position 5"));
}

TEST_P(SparseCreation, LocalRowsGiveTheBitsOfTheWhole) {
  const HostMatrix host = thinned(random_matrix(230, 109, Seed{9}), 0.2L, Seed{10});
  const auto start_of = [&](Index rank) { return 230 * rank * rank / job_size() / job_size(); };
  const HostMatrix mine = reference::slice(host, {start_of(job_rank()), start_of(job_rank() + 1)});
  const Csr<double> csr = csr_of<double>(mine);
  const Doubles s =
      rt().from_local_csr<double>(mine.rows(), 109, csr.offsets, csr.columns, csr.values);
  EXPECT_TRUE(is_sparse_with(s, host));
  const Doubles whole = upload_sparse(rt(), host);
  const Doubles x = rt().random_normal<double>(109, 1, 1).eval();
  EXPECT_TRUE(identical(matmul(s, x), download(matmul(whole, x))));
  EXPECT_TRUE(identical(var(s, per_col), download(var(whole, per_col))));
}

SPILLWAY_SUITE(SparseCellwise, all_configurations());

struct Unary {
  const char* name;
  Doubles (*function)(const Doubles&);
  Cell (*twin)(Cell);
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are whole expressions
#define UNARY(expression, twin)                                                                   \
  Unary {                                                                                         \
    #expression, [](const Doubles& x) { return expression; }, [](Cell x) -> Cell { return twin; } \
  }
// NOLINTEND(bugprone-macro-parentheses)

void check_unary(const Doubles& s, const HostMatrix& host, const std::vector<Unary>& cases,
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

SPILLWAY_SUITE(SparseReducing, all_configurations());

/// Row 1 and column 1 are full and negative. Apart from those, lines 0 and the last row are empty,
/// and lines 2 have only negative entries.
HostMatrix awkward_lines(Extents extents) {
  const HostMatrix base = random_sparse(extents.rows, extents.cols, Seed{1}, 0.2L);
  return tabulate(extents.rows, extents.cols, [&](Index row, Index col) -> Cell {
    const auto size = static_cast<Cell>(1 + (row + col) % 3);
    if (row == 1 || col == 1) return -size;
    if (row == 0 || col == 0 || row == extents.rows - 1) return 0;
    return row == 2 || col == 2 ? -std::abs(base(row, col)) : base(row, col);
  });
}

template <Element T>
void check_exact_reductions(const Matrix<T>& s, const HostMatrix& host) {
  ASSERT_TRUE(s.is_sparse());
  for (const Axis axis : axes) {
    SCOPED_TRACE(testing::Message() << "axis " << static_cast<int>(axis));
    EXPECT_TRUE(is_dense_with(sum(s, axis), reference::sum(host, axis)));
    EXPECT_TRUE(matches(min(s, axis), reference::min(host, axis)));
    EXPECT_TRUE(matches(max(s, axis), reference::max(host, axis)));
    EXPECT_TRUE(matches(argmin(s, axis), reference::argmin(host, axis)));
    EXPECT_TRUE(matches(argmax(s, axis), reference::argmax(host, axis)));
  }
}

TEST_P(SparseReducing, SumsAndExtremesCountUnstoredZeros) {
  for (const Extents extents : shapes) {
    SCOPED_TRACE(name_of(extents));
    const HostMatrix host = awkward_lines(extents);
    check_exact_reductions(upload_sparse(rt(), host), host);
  }
}

TEST_P(SparseReducing, OfTransposesAndOtherTypes) {
  const HostMatrix host = awkward_lines({40, 45}) * scalar(-1);
  check_exact_reductions(upload_sparse(rt(), host).t(), transpose(host));
  if (on_gpu()) return;
  check_exact_reductions(upload_sparse<float>(rt(), host), host);
  check_exact_reductions(upload<Index>(host).to_sparse(), host);
}

TEST_P(SparseReducing, WithAllCellsOrNoneStored) {
  const HostMatrix negative = random_integers(20, 45, Seed{2}, -9, -1);
  check_exact_reductions(upload_sparse(rt(), negative), negative);
  check_exact_reductions(upload_sparse(rt(), HostMatrix(20, 45)), HostMatrix(20, 45));
  EXPECT_THROW((void)max(upload_sparse(rt(), HostMatrix(0, 45))), Error);
}

TEST_P(SparseReducing, StoredZerosAndNaN) {
  HostMatrix host = table({{0, -1, 0, 5}, {-2, 5, 0, 0}, {5, 0, not_a_number, -3}, {0, 0, 0, 0}});
  const Doubles s = upload_sparse(rt(), host);
  host = reference::map(host, [](Cell x) { return x == 5 ? 0 : x; });
  check_exact_reductions(minimum(s, 0), host);
}

TEST_P(SparseReducing, TheFirstZeroMayFollowAnyRunOfEntries) {
  // With tiny blocks, some runs end at the edge of a panel.
  const HostMatrix host = tabulate(131, 130, [](Index row, Index col) -> Cell {
    return col < row || col > row + 2 ? 1 + (row + col) % 3 : 0;
  });
  check_exact_reductions(upload_sparse(rt(), host), host);
}

TEST_P(SparseReducing, Products) {
  for (const Cell density : {0.97L, 1.0L}) {
    const HostMatrix host = thinned(random_matrix(30, 70, Seed{3}, 0.9L, 1.1L), density, Seed{4});
    const Doubles s = upload_sparse(rt(), host);
    for (const Axis axis : axes) {
      EXPECT_TRUE(matches(prod(s, axis), reference::prod(host, axis),
                          {reference::reduced_length(host, axis) * epsilon<double>}));
    }
  }
}

TEST_P(SparseReducing, MeansAndVariances) {
  for (const auto [rows, cols] : shapes) {
    SCOPED_TRACE(name_of({rows, cols}));
    const HostMatrix host = awkward_lines({rows, cols});
    const Doubles s = upload_sparse(rt(), host);
    for (const Axis axis : axes) {
      const Tolerance tolerance{(reference::reduced_length(host, axis) + 4) * epsilon<double>};
      EXPECT_TRUE(matches(mean(s, axis), reference::mean(host, axis), {epsilon<double>}));
      EXPECT_TRUE(matches(var(s, axis, rows % 2), reference::var(host, axis, rows % 2), tolerance));
    }
  }
}

SPILLWAY_SUITE(SparseShaping, all_configurations());

TEST_P(SparseShaping, Slices) {
  const HostMatrix host = random_sparse(150, 109, Seed{1});
  const Doubles s = upload_sparse(rt(), host);
  for (const Range rows : {all, Range{33, 131}, Range{149, 150}, Range{7, 7}}) {
    for (const Range cols : {all, Range{63, 66}}) {
      const HostMatrix wanted = reference::slice(host, rows, cols);
      EXPECT_TRUE(is_sparse_with(s.slice(rows, cols), wanted));
      EXPECT_TRUE(is_sparse_with(s.t().slice(cols, rows), transpose(wanted)));
    }
  }
  EXPECT_THROW((void)s.slice({0, 151}), ShapeError);
}

TEST_P(SparseShaping, SetReplacesARectangle) {
  const HostMatrix host = random_sparse(75, 109, Seed{2});
  const Range rows{9, 49};
  const Range cols{50, 80};
  const Doubles s = upload_sparse(rt(), host);
  for (const HostMatrix& value : {random_sparse(40, 30, Seed{3}),
                                  random_sparse(1, 30, Seed{4}, 0.5L), scalar(0), scalar(7)}) {
    HostMatrix wanted = host;
    reference::set(wanted, rows, cols, value);
    Doubles upright = s;
    upright.set(rows, cols, upload(value));
    EXPECT_TRUE(is_sparse_with(upright, wanted));
    Doubles turned = s.t();
    turned.set(cols, rows, upload_sparse(rt(), value).t());
    EXPECT_TRUE(is_sparse_with(turned, transpose(wanted)));
    Doubles dense = upload(host);
    dense.set(rows, cols, upload_sparse(rt(), value));
    EXPECT_TRUE(is_dense_with(dense, wanted));
  }
  Doubles unchanged = s;
  EXPECT_THROW(unchanged.set(rows, cols, s), ShapeError);
  EXPECT_TRUE(is_sparse_with(unchanged, host));
}

TEST_P(SparseShaping, StacksWithASparsePartAreSparse) {
  const HostMatrix a = random_sparse(75, 109, Seed{5});
  const HostMatrix b = random_sparse(109, 20, Seed{6});
  const HostMatrix c = random_integers(3, 109, Seed{7});
  const Doubles s = upload_sparse(rt(), a);
  const Doubles t = upload_sparse(rt(), b);
  const HostMatrix wanted = reference::vstack({c, a, transpose(b), a});
  EXPECT_TRUE(is_sparse_with(vstack({upload(c), s, t.t(), s.slice({0, 0}), s}), wanted));
  EXPECT_TRUE(is_sparse_with(hstack({upload(c).t(), s.t(), t, s.t()}), transpose(wanted)));
  EXPECT_THROW((void)vstack({s, t}), ShapeError);
}

TEST_P(SparseShaping, Diagonals) {
  const HostMatrix host = random_sparse(75, 109, Seed{8}, 0.4L);
  const Doubles s = upload_sparse(rt(), host);
  EXPECT_TRUE(matches(diag(s), reference::diag(host)));
  EXPECT_TRUE(matches(diag(s.t()), reference::diag(host)));
  EXPECT_TRUE(
      is_sparse_with(diag(s.slice({3, 4})), reference::diag(reference::slice(host, {3, 4}))));
  EXPECT_TRUE(is_sparse_with(diag(s.slice(all, {3, 4})),
                             reference::diag(reference::slice(host, all, {3, 4}))));
}

TEST_P(SparseShaping, TakeRowsOfASparseMatrix) {
  for (const auto [rows, cols] : shapes) {
    SCOPED_TRACE(name_of({rows, cols}));
    HostMatrix host = random_sparse(rows, cols, Seed{9});
    const HostMatrix places = random_integers(60, 1, Seed{10}, 0, rows - 1);
    host(static_cast<Index>(places(0, 0)), 1) = infinity;
    const Doubles s = upload_sparse(rt(), host);
    EXPECT_TRUE(is_sparse_with(take_rows(s, upload<Index>(places)), rows_of(host, places)));
    EXPECT_TRUE(is_sparse_with(take_rows(s.t(), upload<Index>(table({{8, 1, 8}}))),
                               rows_of(transpose(host), table({{8}, {1}, {8}}))));
    EXPECT_TRUE(is_sparse_with(take_rows(s, rt().zeros<Index>(0, 1)), HostMatrix(0, cols)));
  }
}

TEST_P(SparseShaping, TakeRowsOfADenseMatrixCopiesItsBits) {
  constexpr std::array<Cell, 6> special{-0.0L, 0, not_a_number, -infinity, 0x1p-149L, 3};
  for (const auto [rows, cols] : {Extents{75, 19}, {1100, 1}, {1100, 3}}) {
    SCOPED_TRACE(name_of({rows, cols}));
    const HostMatrix host =
        reference::map(random_integers(rows, cols, Seed{11}, 0, 5),
                       [&](Cell i) { return special.at(static_cast<std::size_t>(i)); });
    const HostMatrix places = random_integers(600, 1, Seed{12}, 0, rows - 1);
    const Matrix<Index> chosen = upload<Index>(places);
    const Tolerance exact{.signed_zeros = true};
    EXPECT_TRUE(is_dense_with(take_rows(upload(host), chosen), rows_of(host, places), exact));
    EXPECT_TRUE(
        identical(take_rows(upload<float>(transpose(host)).t(), chosen), rows_of(host, places)));
    const HostMatrix large = scalar(highest_index) - numbered(rows, cols);
    EXPECT_TRUE(identical(take_rows(upload<Index>(large), chosen), rows_of(large, places)));
  }
}

TEST_P(SparseShaping, TakeRowsNamesARowThatIsNotThere) {
  const Doubles dense = upload(numbered(4, 3));
  for (const Doubles& matrix : {dense, dense.to_sparse()}) {
    EXPECT_THAT(failure_of<ArgumentError>(
                    [&] { return take_rows(matrix, upload<Index>(table({{3}, {0}, {4}}))); }),
                AllOf(HasSubstr("take_rows"), HasSubstr("position 2 names row 4")));
  }
}

}  // namespace
}  // namespace spillway::test
