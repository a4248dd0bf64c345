// `largest` and `smallest`.
#include <gmock/gmock.h>

#include <array>
#include <initializer_list>

#include "tests/support/array_reference.hpp"
#include "tests/support/cost.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using testing::HasSubstr;

/// Leaves out each k that is longer than a line.
template <Element T>
void check_top_cells(const Matrix<T>& matrix, const HostMatrix& host, Axis axis,
                     std::initializer_list<Index> counts) {
  const Index length = reference::reduced_length(host, axis);
  for (const bool wants_largest : {false, true}) {
    const reference::TopK all_in_order = reference::top_k(host, length, axis, wants_largest);
    for (const Index k : counts) {
      if (k > length) continue;
      SCOPED_TRACE(testing::Message()
                   << host.rows() << " x " << host.cols() << ", axis " << static_cast<int>(axis)
                   << ", k " << k << (wants_largest ? ", largest" : ", smallest"));
      const auto first_k = [&](const HostMatrix& ordered) {
        return axis == per_row ? reference::slice(ordered, all, {0, k})
                               : reference::slice(ordered, {0, k});
      };
      const auto best = wants_largest ? largest(matrix, k, axis) : smallest(matrix, k, axis);
      EXPECT_TRUE(identical(best.values, first_k(all_in_order.values)));
      EXPECT_TRUE(is_dense_with(best.positions, first_k(all_in_order.positions)));
    }
  }
}

SPILLWAY_SUITE(TopCells, all_configurations());

TEST_P(TopCells, SmallCasesWorkedByHand) {
  const Matrix<double> x = upload(table({{3, 1, 3}, {1, not_a_number, 0}}));
  const auto [values, positions] = largest(x, 2, per_row);
  EXPECT_TRUE(matches(values, table({{3, 3}, {not_a_number, 1}})));
  EXPECT_TRUE(matches(positions, table({{0, 2}, {1, 0}})));
  EXPECT_TRUE(matches(smallest(x, 2, per_row).positions, table({{1, 0}, {2, 0}})));
  EXPECT_TRUE(matches(smallest(x, 1).values, table({{1, 1, 0}})));
  EXPECT_TRUE(matches(largest(x, 1).positions, table({{0, 1, 0}})));
  EXPECT_TRUE(matches(smallest(x, 3, Axis::whole).positions, table({{5}, {1}, {3}})));
  // Operations that differ only in a setting, in one expression.
  EXPECT_TRUE(matches(hstack({largest(x, 1, per_row).positions, smallest(x, 1, per_row).positions,
                              smallest(x, 2, per_row).positions}),
                      table({{0, 1, 1, 0}, {1, 2, 2, 0}})));
}

TEST_P(TopCells, ABadKIsRefused) {
  const Matrix<double> x = upload(numbered(1, 3));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return largest(x, -1, per_row); }),
              HasSubstr("largest: k is -1"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return smallest(x, 2, per_col); }),
              HasSubstr("smallest: k is 2, but a 1 x 3 matrix has 1 cells"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return largest(x, 4, Axis::whole); }),
              HasSubstr("k is 4"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return largest(x, 1); }), HasSubstr("per_row"));
  EXPECT_THROW(std::ignore = largest(x, 1, static_cast<Axis>(7)), ArgumentError);
}

TEST_P(TopCells, TiesGoToTheFirstInEveryLayout) {
  for (const auto [rows, cols] : std::array<Extents, 7>{
           {{0, 3}, {1, 1}, {1301, 1}, {1, 1300}, {601, 3}, {70, 45}, {20, 333}}}) {
    const HostMatrix host = random_integers(rows, cols, Seed{1}, -20, 20);
    const Matrix<double> matrix = upload(host);
    // With tiny blocks, 128 is the most that is found without a sort.
    for (const Axis axis : axes) check_top_cells(matrix, host, axis, {0, 1, 3, 40, 128, 129});
  }
}

TEST_P(TopCells, TheOperandMayBeAnyValue) {
  const HostMatrix host = random_sparse(70, 45, Seed{2});
  const Matrix<float> matrix = upload<float>(host);
  for (const Axis axis : axes) {
    check_top_cells(upload_sparse(rt(), host), host, axis, {5});
    check_top_cells(matrix.t(), reference::transpose(host), axis, {5});
    check_top_cells(matrix.slice({3, 69}, {31, 44}), reference::slice(host, {3, 69}, {31, 44}),
                    axis, {5});
    check_top_cells(matrix + 1, host + scalar(1), axis, {5});
  }
}

TEST_P(TopCells, SpecialValuesKeepTheirPlaceInTheOrder) {
  const auto drawn_from = [](std::array<Cell, 6> cells) {
    return reference::map(random_integers(3, 1100, Seed{3}, 0, 5),
                          [&](Cell i) { return cells.at(static_cast<std::size_t>(i)); });
  };
  HostMatrix reals = drawn_from({not_a_number, infinity, -infinity, 0, -0.0L, 1});
  for (Index col = 0; col < 1090; ++col) reals(2, col) = not_a_number;
  for (Index col = 9; col < 1100; ++col) reals(1, col) = col % 3 == 0 ? 0 : -0.0L;
  const HostMatrix wholes =
      drawn_from({lowest_index, lowest_index + 1, -1, 0, highest_index - 1, highest_index});
  for (const Axis axis : axes) {
    check_top_cells(upload<float>(reals), reals, axis, {2, 30, 1100});
    check_top_cells(upload<double>(reals), reals, axis, {2, 30});
    check_top_cells(upload<Index>(wholes), wholes, axis, {2, 30, 1100});
  }
}

// Blocks that are large enough for the kernels to cut their lines into chunks.
SPILLWAY_SUITE(TopCellsOfLongLines, default_block_configurations());

TEST_P(TopCellsOfLongLines, ListsOfEverySizeAlongRowsAndColumns) {
  const HostMatrix tall = random_integers(33'001, 3, Seed{4}, -5000, 5000);
  const HostMatrix wide = reference::transpose(tall);
  const auto counts = {Index{1}, Index{32}, Index{33}, Index{64}, Index{200}, Index{1024}};
  check_top_cells(upload<float>(tall), tall, per_col, counts);
  check_top_cells(upload<double>(tall), tall, per_col, counts);
  check_top_cells(upload<float>(wide), wide, per_row, counts);
  check_top_cells(upload<Index>(wide), wide, per_row, counts);
}

TEST_P(TopCellsOfLongLines, EveryCellMayBeatThoseBeforeIt) {
  // On a GPU this takes three passes.
  const HostMatrix rising = numbered(140'001, 1);
  check_top_cells(upload<float>(rising), rising, per_col, {10, 64});
}

SPILLWAY_PRESSURE_SUITE(TopCellsUnderPressure);

TEST_P(TopCellsUnderPressure, DistancesThatFitNowhereGiveTheirNeighbours) {
  constexpr Index k = 10;
  const HostMatrix queries = random_integers(300, 3, Seed{5}, -9, 9);
  const HostMatrix points = random_integers(2500, 3, Seed{6}, -9, 9);
  const HostMatrix distances = reference::transpose(reference::sum(points * points, per_row)) -
                               scalar(2) * reference::matmul(queries, reference::transpose(points));
  const reference::TopK wanted = reference::top_k(distances, k, per_row, false);
  for (const int split : {1, 3}) {
    // The distances are 183 blocks.
    start({.device = 24, .host = 8, .split = split, .block_size = 32_KiB});
    const Matrix<double> q = upload(queries);
    const Matrix<double> x = upload(points);
    const auto [values, positions] =
        smallest(sum(x * x, per_row).t() - 2 * matmul(q, x.t()), k, per_row);
    EXPECT_TRUE(matches(values, wanted.values));
    EXPECT_TRUE(matches(positions, wanted.positions));
  }
}

TEST_P(TopCellsUnderPressure, ASmallKWritesLittle) {
  start({.device = 12, .host = 64});
  const Matrix<double> x = panels(32).matrix;
  Matrix<Index> found;
  const Cost cost = cost_of(rt(), [&] { found = largest(x, 4, per_col).positions.eval(); });
  EXPECT_LE(cost.bytes_written, dense_bytes(x) / 8);
  EXPECT_TRUE(matches(found, tabulate(4, panel_cols, [&](Index rank, Index /*col*/) -> Cell {
                        return x.rows() - 1 - rank;
                      })));
}

}  // namespace
}  // namespace spillway::test
