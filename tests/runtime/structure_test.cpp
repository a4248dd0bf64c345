// Operations that move cells without changing them, and casts.
#include <array>
#include <utility>
#include <vector>

#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

// With tiny blocks, the first is cut into row panels and the second into tiles.
constexpr std::array<Extents, 2> layouts{{{301, 7}, {70, 45}}};

SPILLWAY_SUITE(Slicing, all_configurations());

TEST_P(Slicing, TakesAnyRectangle) {
  const std::array<std::pair<Range, Range>, 8> rectangles{{{all, all},
                                                           {{0, 64}, all},
                                                           {{5, all.end}, all},
                                                           {all, {3, 4}},
                                                           {{69, 70}, {1, all.end}},
                                                           {{15, 67}, {2, 7}},
                                                           {{9, 9}, all},
                                                           {all, {7, 7}}}};
  for (const auto [rows, cols] : layouts) {
    const HostMatrix host = numbered(rows, cols);
    const Matrix<double> matrix = upload(host);
    for (const auto& [down, across] : rectangles) {
      EXPECT_TRUE(identical(matrix.slice(down, across), reference::slice(host, down, across)));
    }
  }
}

TEST_P(Slicing, ComposesWithItselfAndTransposes) {
  const HostMatrix host = numbered(70, 45);
  const Matrix<float> got = upload<float>(host).slice({3, 69}, {2, 44}).t().slice({5, 40}, {1, 60});
  EXPECT_TRUE(identical(got, reference::transpose(reference::slice(host, {4, 63}, {7, 42}))));
}

TEST_P(Slicing, AppliesToPendingBroadcasts) {
  const HostMatrix column = numbered(70, 1);
  const HostMatrix row = numbered(1, 45) * scalar(100);
  EXPECT_TRUE(identical((upload(column) - upload(row)).slice({11, 66}, {30, 37}),
                        reference::slice(column - row, {11, 66}, {30, 37})));
}

SPILLWAY_SUITE(Setting, all_configurations());

TEST_P(Setting, ChangesOnlyTheRectangleOfThisCopy) {
  for (const auto [rows, cols] : layouts) {
    const HostMatrix before = numbered(rows, cols);
    const HostMatrix patch = random_integers(55, 4, Seed{1});
    HostMatrix after = before;
    reference::set(after, {13, 68}, {2, 6}, patch);

    Matrix<double> matrix = upload(before);
    const Matrix<double> copy = matrix;
    const Matrix<double> earlier_slice = matrix.slice({10, 70});
    matrix.set({13, 68}, {2, 6}, upload(patch));
    EXPECT_TRUE(identical(matrix, after));
    EXPECT_TRUE(identical(copy, before));
    EXPECT_TRUE(identical(earlier_slice, reference::slice(before, {10, 70})));
  }
}

TEST_P(Setting, BroadcastsItsValue) {
  for (const auto [rows, cols] : std::array<Extents, 3>{{{1, 1}, {1, 35}, {50, 1}}}) {
    const HostMatrix value = random_integers(rows, cols, Seed{2});
    HostMatrix wanted = numbered(70, 45);
    Matrix<double> matrix = upload(wanted);
    matrix.set({10, 60}, {5, 40}, upload(value));
    reference::set(wanted, {10, 60}, {5, 40}, value);
    EXPECT_TRUE(identical(matrix, wanted));
  }
}

TEST_P(Setting, LaterRectanglesCoverEarlierOnes) {
  HostMatrix wanted = numbered(70, 45);
  Matrix<Index> matrix = upload<Index>(wanted);
  for (Index i = 0; i < 12; ++i) {
    const Range rows{3 * i, 3 * i + 30};
    const Range cols{25 - 2 * i, 45 - 2 * i};
    const HostMatrix value(30, 20, static_cast<Cell>(-i));
    matrix.set(rows, cols, upload<Index>(value));
    reference::set(wanted, rows, cols, value);
  }
  EXPECT_TRUE(identical(matrix, wanted));
}

TEST_P(Setting, ValueMayOverlapItsTarget) {
  HostMatrix wanted = numbered(301, 7);
  Matrix<double> matrix = upload(wanted);
  matrix.set({1, 301}, all, matrix.slice({0, 300}));
  reference::set(wanted, {1, 301}, all, reference::slice(wanted, {0, 300}));
  EXPECT_TRUE(identical(matrix, wanted));
}

TEST_P(Setting, WorksOnAndWithTransposes) {
  const HostMatrix value = random_integers(40, 30, Seed{3});
  HostMatrix wanted = reference::transpose(numbered(70, 45));
  Matrix<double> matrix = upload(numbered(70, 45)).t();
  matrix.set({7, 37}, {20, 60}, upload(value).t());
  reference::set(wanted, {7, 37}, {20, 60}, reference::transpose(value));
  EXPECT_TRUE(identical(matrix, wanted));
}

TEST_P(Setting, MayCoverNothingOrEverything) {
  Matrix<double> matrix = upload(numbered(301, 7));
  matrix.set({5, 5}, all, rt().zeros<double>(0, 7));
  EXPECT_TRUE(identical(matrix, numbered(301, 7)));
  matrix.set(all, all, upload(scalar(2)));
  EXPECT_TRUE(identical(matrix, HostMatrix(301, 7, 2)));
}

TEST_P(Setting, FillsAMatrixRowByRow) {
  const HostMatrix wanted = numbered(301, 7);
  Matrix<double> matrix = rt().zeros<double>(301, 7);
  for (Index row = 0; row < 301; ++row) {
    matrix.set({row, row + 1}, all, upload(reference::slice(wanted, {row, row + 1})));
  }
  EXPECT_TRUE(identical(matrix, wanted));
}

SPILLWAY_SUITE(Rearranging, all_configurations());

TEST_P(Rearranging, TransposeSwapsRowsAndColumns) {
  for (const auto [rows, cols] : std::array<Extents, 4>{{{301, 7}, {70, 45}, {1, 900}, {0, 3}}}) {
    const HostMatrix host = numbered(rows, cols);
    EXPECT_TRUE(identical(upload<float>(host).t(), reference::transpose(host)));
    EXPECT_TRUE(identical(upload<Index>(host).t().eval(), reference::transpose(host)));
    EXPECT_TRUE(identical(upload(host).t().t(), host));
  }
}

TEST_P(Rearranging, StacksJoinUnevenParts) {
  std::vector<HostMatrix> parts;
  std::vector<Matrix<double>> upright;
  std::vector<Matrix<double>> transposed;
  for (const Index rows : {33, 1, 0, 70, 16}) {
    parts.push_back(random_integers(rows, 45, Seed{parts.size()}, -999, 999));
    upright.push_back(upload(parts.back()));
    transposed.push_back(upright.back().t());
  }
  const HostMatrix wanted = reference::vstack(parts);
  EXPECT_TRUE(identical(vstack(upright), wanted));
  EXPECT_TRUE(identical(hstack(transposed), reference::transpose(wanted)));
}

TEST_P(Rearranging, StacksTakePendingAndRepeatedParts) {
  const HostMatrix host = numbered(301, 7);
  const Matrix<Index> matrix = upload<Index>(host);
  EXPECT_TRUE(identical(hstack({matrix, rt().arange<Index>(301), matrix + matrix, matrix}),
                        reference::hstack({host, numbered(301, 1), host + host, host})));
  EXPECT_TRUE(identical(vstack({matrix.slice({0, 99}), matrix.slice({99, all.end})}), host));
  EXPECT_TRUE(identical(hstack({matrix}), host));
}

TEST_P(Rearranging, ManySingleCellsStackIntoAColumn) {
  std::vector<Matrix<double>> cells;
  cells.reserve(600);
  for (int i = 0; i < 600; ++i) cells.push_back(upload(scalar(i)));
  EXPECT_TRUE(identical(vstack(cells), numbered(600, 1)));
}

TEST_P(Rearranging, DiagSpreadsAVectorAndGathersADiagonal) {
  for (const auto [rows, cols] :
       std::array<Extents, 6>{{{70, 1}, {1, 70}, {1, 1}, {70, 70}, {70, 45}, {45, 70}}}) {
    const HostMatrix host = numbered(rows, cols) + scalar(1);
    EXPECT_TRUE(identical(diag(upload(host)), reference::diag(host))) << rows << " x " << cols;
  }
  EXPECT_TRUE(identical(diag(upload<Index>(numbered(3, 4)).t()), table({{0}, {5}, {10}})));
}

TEST_P(Rearranging, DiagLeavesZerosBesideCellsThatAreNotFinite) {
  EXPECT_TRUE(identical(diag(upload(table({{infinity}, {not_a_number}}))),
                        table({{infinity, 0}, {0, not_a_number}})));
}

SPILLWAY_SUITE(Casting, all_configurations());

TEST_P(Casting, KeepsSmallWholeNumbers) {
  const HostMatrix host = random_integers(301, 7, Seed{4}, -99'999, 99'999);
  EXPECT_TRUE(identical(upload<float>(host).cast<double>(), host));
  EXPECT_TRUE(identical(upload<Index>(host).cast<float>(), host));
  EXPECT_TRUE(identical(upload<Index>(host).cast<double>(), host));
  EXPECT_TRUE(identical(upload<double>(host).cast<double>(), host));
  EXPECT_TRUE(identical(upload<double>(host).t().cast<Index>(), reference::transpose(host)));
}

TEST_P(Casting, RealToIndexTruncatesOrGivesTheLowest) {
  const HostMatrix reals =
      table({{2.75, -2.75, -0.5, 0x1p62, 0x1p63, -1e30, infinity, -infinity, not_a_number}});
  constexpr Cell lowest = lowest_index;
  const HostMatrix wanted = table({{2, -2, 0, 0x1p62, lowest, lowest, lowest, lowest, lowest}});
  EXPECT_TRUE(identical(upload<float>(reals).cast<Index>(), wanted));
  EXPECT_TRUE(identical(upload<double>(reals).cast<Index>(), wanted));
}

TEST_P(Casting, NarrowingRoundsEvenInsideAChain) {
  EXPECT_TRUE(identical(upload(table({{0.1, 1e300, 16'777'217}})).cast<float>().cast<double>(),
                        table({{0.1F, infinity, 16'777'216}})));
}

}  // namespace
}  // namespace spillway::test
