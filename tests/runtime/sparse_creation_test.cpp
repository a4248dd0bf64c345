// Making sparse matrices.
#include <gmock/gmock.h>

#include <functional>
#include <vector>

#include "tests/runtime/sparse_shapes.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;
using HostIndices = std::vector<Index>;
using reference::transpose;
using sparse_shapes::name_of;
using sparse_shapes::shapes;
using testing::AllOf;
using testing::HasSubstr;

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
  EXPECT_EQ(s.to_csr().columns, (HostIndices{0, 1, 2}));

  const HostMatrix whole = table({{0, highest_index}, {lowest_index, 0}});
  EXPECT_TRUE(is_sparse_with(upload<Index>(whole).to_sparse(), whole));
}

TEST_P(SparseCreation, BadCsrNamesThePosition) {
  const auto refusal = [&](const HostIndices& offsets, const HostIndices& columns,
                           std::size_t values) {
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
  const HostMatrix values = download(upload(random_matrix(count, 1, Seed{6}) / scalar(3)));
  // Row 7 alone is given more entries than a tiny block holds.
  const HostMatrix rows = reference::map(random_integers(count, 1, Seed{7}, 0, 59),
                                         [](Cell row) { return row < 40 ? row : 7; });
  HostMatrix wanted(40, 30);
  for (Index i = 0; i < count; ++i) {
    Cell& cell = wanted(static_cast<Index>(rows(i, 0)), static_cast<Index>(cols(i, 0)));
    cell = static_cast<double>(cell) + static_cast<double>(values(i, 0));
  }
  EXPECT_TRUE(is_sparse_with(
      from_coo(40, 30, upload<Index>(rows), upload<Index>(cols).t(), upload(values)), wanted));
}

// With tiny blocks, each of about 150 runs meets each of about 250 tiles.
TEST_P(SparseCreation, EntriesInNoOrderTakeFewTasksForEachBlock) {
  constexpr Index count = 60'000;
  const HostMatrix rows = random_integers(count, 1, Seed{5}, 0, 999);
  const HostMatrix cols = random_integers(count, 1, Seed{6}, 0, 39);
  const HostMatrix values = download(upload(random_matrix(count, 1, Seed{7}) / scalar(3)));
  HostMatrix wanted(1000, 40);
  for (Index i = 0; i < count; ++i) {
    Cell& cell = wanted(static_cast<Index>(rows(i, 0)), static_cast<Index>(cols(i, 0)));
    cell = static_cast<double>(cell) + static_cast<double>(values(i, 0));
  }
  rt().reset_stats();
  const Doubles s = from_coo(1000, 40, upload<Index>(rows), upload<Index>(cols), upload(values));
  rt().wait();
  EXPECT_LT(rt().stats().tasks, 20'000U);
  EXPECT_TRUE(matches(s, wanted));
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

}  // namespace
}  // namespace spillway::test
