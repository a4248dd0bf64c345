#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "tests/support/array_reference.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;
using Indices = Matrix<Index>;
using reference::transpose;
using testing::HasSubstr;

SPILLWAY_SUITE(Indexing, all_configurations());

TEST_P(Indexing, SmallCasesWorkedByHand) {
  const Doubles x = upload(table({{1, 2}, {3, 4}, {5, 6}}));
  const Indices places = rt().from_rows<Index>({{1, 0, 1}});
  EXPECT_TRUE(matches(reshape(x, 2, 3), table({{1, 2, 3}, {4, 5, 6}})));
  EXPECT_TRUE(matches(take_rows(x, places), table({{3, 4}, {1, 2}, {3, 4}})));
  EXPECT_TRUE(matches(take_cols(x, places), table({{2, 1, 2}, {4, 3, 4}, {6, 5, 6}})));
  EXPECT_TRUE(matches(filter_rows(x, places), table({{1, 2}, {5, 6}})));
  EXPECT_TRUE(matches(sum_by_group(x, places, 3), table({{3, 4}, {6, 8}, {0, 0}})));
}

// With tiny blocks these have panels, tiles, and rows longer than a block.
constexpr std::array<Extents, 6> same_size{
    {{3150, 1}, {450, 7}, {70, 45}, {45, 70}, {3, 1050}, {1, 3150}}};

TEST_P(Indexing, ReshapeGoesBetweenAllLayouts) {
  for (const Extents from : same_size) {
    const Doubles x = upload(numbered(from.rows, from.cols));
    for (const auto [rows, cols] : same_size) {
      EXPECT_TRUE(is_dense_with(reshape(x, rows, cols), numbered(rows, cols))) << from.rows;
    }
  }
  EXPECT_TRUE(matches(reshape(upload<float>(numbered(70, 45)), 3, 1050), numbered(3, 1050)));
  EXPECT_TRUE(matches(reshape(rt().arange<Index>(3150), 70, 45), numbered(70, 45)));
}

TEST_P(Indexing, ReshapeOfTransposesAndSlices) {
  const HostMatrix host = numbered(80, 50);
  const Doubles x = upload(host);
  EXPECT_TRUE(matches(reshape(x.t(), 80, 50), reference::reshape(transpose(host), 80, 50)));
  EXPECT_TRUE(matches(reshape(x.slice({3, 73}, {2, 47}), 450, 7),
                      reference::reshape(reference::slice(host, {3, 73}, {2, 47}), 450, 7)));
}

TEST_P(Indexing, ReshapeOfALongTransposeThatStartsWithinACacheLine) {
  const HostMatrix host = numbered(70, 330);
  const HostMatrix wanted =
      reference::reshape(transpose(reference::slice(host, {0, 70}, {13, 325})), 70, 312);
  EXPECT_TRUE(matches(reshape(upload<float>(host).slice(all, {13, 325}).t(), 70, 312), wanted));
  EXPECT_TRUE(matches(reshape(upload(host).slice(all, {13, 325}).t(), 70, 312), wanted));
}

TEST_P(Indexing, ReshapeKeepsASparseMatrixSparse) {
  const HostMatrix host = random_sparse(70, 45, Seed{1});
  const Doubles s = upload_sparse(rt(), host);
  for (const auto [rows, cols] : same_size) {
    EXPECT_TRUE(is_sparse_with(reshape(s, rows, cols), reference::reshape(host, rows, cols)));
  }
  EXPECT_TRUE(is_sparse_with(reshape(s.t(), 450, 7), reference::reshape(transpose(host), 450, 7)));
}

TEST_P(Indexing, ReshapeChecksItsExtents) {
  const Doubles x = upload(numbered(3, 4));
  const Doubles empty = upload(HostMatrix(0, 5));
  EXPECT_THROW((void)reshape(x, 5, 2), ShapeError);
  EXPECT_THROW((void)reshape(x, 0, 12), ShapeError);
  EXPECT_THROW((void)reshape(x, -3, -4), ShapeError);
  // These products wrap around to the number of cells.
  EXPECT_THROW((void)reshape(x, (Index{1} << 62) + 3, 4), ShapeError);
  EXPECT_THROW((void)reshape(empty, Index{1} << 32, Index{1} << 32), ShapeError);
  EXPECT_TRUE(matches(reshape(empty, 7, 0), HostMatrix(7, 0)));
}

TEST_P(Indexing, TakingFromFewAndManyBlocks) {
  for (const auto [rows, cols] : std::array<Extents, 4>{{{5, 3}, {90, 7}, {3001, 7}, {150, 45}}}) {
    const HostMatrix host = numbered(rows, cols);
    const Doubles x = upload(host);
    const Matrix<float> turned = upload<float>(transpose(host));
    for (const Index count : {0, 1, 301}) {
      SCOPED_TRACE(testing::Message() << count << " of " << rows << " x " << cols);
      const HostMatrix places = random_integers(count, 1, Seed{2}, 0, rows - 1);
      const HostMatrix wanted = rows_of(host, places);
      const Indices column = upload<Index>(places);
      EXPECT_TRUE(is_dense_with(take_rows(x, column), wanted));
      EXPECT_TRUE(is_dense_with(take_rows(turned.t(), column.t()), wanted));
      EXPECT_TRUE(is_dense_with(take_cols(turned, column), transpose(wanted)));
    }
  }
}

TEST_P(Indexing, TakingColumnsOfSlicesAndSparseMatrices) {
  const HostMatrix host = random_sparse(75, 109, Seed{3});
  const HostMatrix places = random_integers(130, 1, Seed{4}, 0, 99);
  const Indices column = upload<Index>(places);
  EXPECT_TRUE(is_sparse_with(take_cols(upload_sparse(rt(), host), column),
                             reference::take_cols(host, places)));
  EXPECT_TRUE(matches(take_cols(upload<Index>(host).slice({3, 70}, {5, 105}), column),
                      reference::take_cols(reference::slice(host, {3, 70}, {5, 105}), places)));
}

TEST_P(Indexing, ABadPlaceIsNamedByItsPosition) {
  const Doubles x = upload(numbered(301, 5));
  for (const Index bad : {Index{-1}, Index{301}, highest_index}) {
    HostMatrix host(301, 1);
    host(277, 0) = static_cast<Cell>(bad);
    const Indices places = upload<Index>(host);
    EXPECT_THAT(failure_of<ArgumentError>([&] { return take_rows(x, places); }), HasSubstr("277"));
    EXPECT_THAT(failure_of<ArgumentError>([&] { return take_cols(x.t(), places); }),
                HasSubstr("277"));
    EXPECT_THAT(failure_of<ArgumentError>([&] { return sum_by_group(x, places, 301); }),
                HasSubstr("277"));
  }
}

TEST_P(Indexing, MasksAndGroupsNeedACellForEachRow) {
  const Doubles x = upload(numbered(6, 5));
  for (const HostMatrix& host : {HostMatrix(5, 1), HostMatrix(1, 7), HostMatrix(3, 2)}) {
    EXPECT_THROW((void)filter_rows(x, upload(host)), ShapeError);
    EXPECT_THROW((void)sum_by_group(x, upload<Index>(host), 2), ShapeError);
  }
  EXPECT_THROW((void)take_cols(x, upload<Index>(HostMatrix(3, 2))), ShapeError);
}

TEST_P(Indexing, FilteringByEveryKindOfMask) {
  for (const auto [rows, cols] : std::array<Extents, 2>{{{701, 7}, {90, 45}}}) {
    const HostMatrix host = random_sparse(rows, cols, Seed{5}, 0.5L);
    const Doubles dense = upload(host);
    const Doubles sparse = upload_sparse(rt(), host);
    HostMatrix some = random_sparse(rows, 1, Seed{6}, 0.3L);
    some(0, 0) = -0.0L;
    some(rows - 1, 0) = not_a_number;
    some(1, 0) = 0.25L;
    for (const HostMatrix& mask : {some, HostMatrix(rows, 1, 0), HostMatrix(rows, 1, 1)}) {
      const HostMatrix wanted = reference::filter_rows(host, mask);
      EXPECT_TRUE(is_dense_with(filter_rows(dense, upload(mask)), wanted));
      EXPECT_TRUE(is_dense_with(filter_rows(dense, upload<float>(transpose(mask))), wanted));
      EXPECT_TRUE(is_dense_with(filter_rows(dense, upload_sparse(rt(), mask)), wanted));
      EXPECT_TRUE(is_sparse_with(filter_rows(sparse, upload(mask)), wanted));
    }
  }
  EXPECT_TRUE(
      matches(filter_rows(upload(HostMatrix(0, 3)), upload(HostMatrix(0, 1))), HostMatrix(0, 3)));
}

TEST_P(Indexing, GroupSumsOfEveryCountAndWidth) {
  for (const Index cols : {1, 3, 17, 64, 300}) {
    const Index rows = cols < 64 ? 701 : 90;
    const HostMatrix host = random_integers(rows, cols, Seed{7});
    const Doubles x = upload(host);
    for (const Index count : {1, 3, 64, 200, 5000}) {
      if (options().block_size && count * cols > 100'000) continue;  // thousands of tiny blocks
      const HostMatrix groups = random_integers(rows, 1, Seed{8}, 0, count - 1);
      EXPECT_TRUE(is_dense_with(sum_by_group(x, upload<Index>(groups), count),
                                reference::sum_by_group(host, groups, count)))
          << count << " groups of width " << cols;
    }
  }
}

TEST_P(Indexing, GroupSumsOfTallBlocksWithEvenOrLopsidedGroups) {
  if (options().block_size) GTEST_SKIP() << "is about default blocks";
  for (const Index cols : {5, 33, 130}) {
    const HostMatrix host = random_integers(9001, cols, Seed{7});
    for (const Index last_used : {0, 6}) {
      const HostMatrix groups = random_integers(9001, 1, Seed{8}, 0, last_used);
      const HostMatrix wanted = reference::sum_by_group(host, groups, 7);
      const Indices column = upload<Index>(groups);
      EXPECT_TRUE(matches(sum_by_group(upload<float>(host), column, 7), wanted)) << cols;
      EXPECT_TRUE(matches(sum_by_group(upload<Index>(transpose(host)).t(), column, 7), wanted))
          << cols;
    }
  }
}

TEST_P(Indexing, GroupSumsOfTheLongestChunksAndTheMostGroups) {
  if (options().block_size) GTEST_SKIP() << "is about default blocks";
  for (const Index rows : {1, 7, 257, 8192}) {
    const HostMatrix host = random_integers(rows, 40, Seed{7});
    // Nearly half of the rows are in the last group.
    const HostMatrix groups = reference::map(random_integers(rows, 1, Seed{8}, 0, 350),
                                             [](Cell x) { return std::min<Cell>(x, 191); });
    EXPECT_TRUE(matches(sum_by_group(upload(host), upload<Index>(groups), 192),
                        reference::sum_by_group(host, groups, 192)))
        << rows;
  }
}

TEST_P(Indexing, GroupSumsOfABlockWhoseLastChunksAreEmpty) {
  if (options().block_size) GTEST_SKIP() << "is about default blocks";
  constexpr Index rows = 512 * 256 + 1;  // On a GPU, 512 chunks of 257.
  const Indices groups = mod(rt().arange<Index>(rows), 3);
  const auto sums = sum_by_group(rt().full<float>(rows, 64, 1), groups, 3);
  EXPECT_EQ(sums.to_vector(), std::vector<float>(3 * 64UL, rows / 3.0F));
}

TEST_P(Indexing, SumsOfManyEvenOrLopsidedGroups) {
  if (options().block_size) GTEST_SKIP() << "chooses its own blocks";
  // One table; several, whose lines take more than one sort; and rows that go to their groups.
  for (const Bytes block_size : {Bytes{64_MiB}, Bytes{128_KiB}}) {
    Options changed = options();
    changed.block_size = block_size;
    restart(changed);
    for (const auto [rows, cols] : std::array<Extents, 3>{{{40'003, 1}, {9001, 5}, {1025, 131}}}) {
      const HostMatrix host = random_integers(rows, cols, Seed{7});
      for (const Index count : {Index{193}, 3 * rows + 1}) {
        for (const Index drawn : {count, 20 * count}) {  // Most of the second are in one group.
          const HostMatrix groups =
              reference::map(random_integers(rows, 1, Seed{8}, 0, drawn - 1),
                             [&](Cell x) -> Cell { return x < count ? x : count - 2; });
          const HostMatrix wanted = reference::sum_by_group(host, groups, count);
          const Indices column = upload<Index>(groups);
          SCOPED_TRACE(testing::Message() << rows << " rows in " << count << " of " << drawn);
          EXPECT_TRUE(matches(sum_by_group(upload<float>(host), column, count), wanted));
          EXPECT_TRUE(
              matches(sum_by_group(upload<Index>(transpose(host)).t(), column, count), wanted));
        }
      }
    }
  }
}

TEST_P(Indexing, SumsOfManyGroupsKeepTheirBitsOnAnyDevices) {
  if (options().block_size) GTEST_SKIP() << "chooses its own blocks";
  for (const auto [cols, count] : std::array<Extents, 3>{{{70, 700}, {3, 1000}, {3, 9000}}}) {
    std::vector<std::vector<double>> sums;
    for (const int split : {1, 3}) {
      Options changed = options();
      changed.block_size = 128_KiB;
      changed.split = split;
      restart(changed);
      const Index rows = 200'000 / cols;
      sums.push_back(sum_by_group(rt().random_uniform<double>(rows, cols, 1),
                                  rt().random_integers(rows, 1, 0, count, 2), count)
                         .to_vector());
    }
    EXPECT_EQ(sums[0], sums[1]) << count << " groups";
  }
}

TEST_P(Indexing, GroupSumsOfEveryTypeAndForm) {
  const HostMatrix host = random_sparse(301, 17, Seed{9}, 0.3L);
  const HostMatrix groups = random_integers(301, 1, Seed{10}, 1, 5);
  const HostMatrix wanted = reference::sum_by_group(host, groups, 8);
  const Indices column = upload<Index>(groups);
  EXPECT_TRUE(matches(sum_by_group(upload<float>(host), column.t(), 8), wanted));
  EXPECT_TRUE(matches(sum_by_group(upload(transpose(host)).t(), column, 8), wanted));
  EXPECT_TRUE(is_sparse_with(sum_by_group(upload_sparse(rt(), host), column, 8), wanted));
  const HostMatrix beyond_double = scalar(0x1p54L + 1);
  EXPECT_TRUE(matches(sum_by_group(upload<Index>(host * beyond_double), column, 8),
                      wanted * beyond_double));
  EXPECT_TRUE(matches(sum_by_group(upload(HostMatrix(0, 3)), upload<Index>(HostMatrix(0, 1)), 2),
                      HostMatrix(2, 3)));
}

TEST_P(Indexing, NanStaysInItsGroup) {
  HostMatrix host = random_integers(301, 17, Seed{11});
  host(100, 3) = not_a_number;
  host(300, 16) = infinity;
  for (const Index count : {3, 200}) {
    const HostMatrix groups = random_integers(301, 1, Seed{12}, 0, count - 1);
    EXPECT_TRUE(matches(sum_by_group(upload(host), upload<Index>(groups), count),
                        reference::sum_by_group(host, groups, count)));
  }
}

/// Whether each of 0, 1, ..., `bins` - 1 occurs as often as the others, within five deviations.
testing::AssertionResult is_uniform(const HostMatrix& draws, Index bins) {
  const HostMatrix column = reference::reshape(draws, std::ssize(draws.cells()), 1);
  if (reference::min(column)(0, 0) < 0 || reference::max(column)(0, 0) >= static_cast<Cell>(bins)) {
    return testing::AssertionFailure() << "a number is out of range";
  }
  const Cell mean = static_cast<Cell>(column.rows()) / static_cast<Cell>(bins);
  return matches(reference::sum_by_group(HostMatrix(column.rows(), 1, 1), column, bins),
                 HostMatrix(bins, 1, mean), {.absolute = 5 * std::sqrt(mean)});
}

HostMatrix binned(const HostMatrix& a, Cell low, Cell width) {
  return reference::map(a, [=](Cell x) { return std::floor((x - low) / width); });
}

TEST_P(Indexing, APermutationHoldsEachNumberOnce) {
  for (const Index n : {0, 1, 2, 3, 64, 65, 5000}) {
    EXPECT_TRUE(
        matches(reference::sort(download(rt().permutation(n, 1)), per_col), numbered(n, 1)));
  }
  EXPECT_THROW((void)rt().permutation(-1, 1), ShapeError);
}

TEST_P(Indexing, PermutationsAreWellMixed) {
  const HostMatrix order = download(rt().permutation(5000, 2));
  EXPECT_FALSE(matches(rt().permutation(5000, 3), order));
  // Which fifth a number goes to tells nothing of where it, or the one before it, came from.
  const HostMatrix fifths = binned(order, 0, 1000);
  EXPECT_TRUE(is_uniform(fifths * scalar(5) + binned(numbered(5000, 1), 0, 1000), 25));
  EXPECT_TRUE(is_uniform(
      reference::slice(fifths, {0, 4999}) * scalar(5) + reference::slice(fifths, {1, 5000}), 25));
}

TEST_P(Indexing, RandomIntegersAreUniformInTheirRange) {
  EXPECT_TRUE(is_uniform(download(rt().random_integers(150, 45, -3, 4, 1)) + scalar(3), 7));
  EXPECT_TRUE(matches(rt().random_integers(5, 3, highest_index - 1, highest_index, 1),
                      HostMatrix(5, 3, highest_index - 1)));
  const auto eighths = [&](Index low, Index high) {
    const Cell width = (static_cast<Cell>(high) - static_cast<Cell>(low)) / 8;
    return binned(download(rt().random_integers(150, 45, low, high, 2)), low, width);
  };
  EXPECT_TRUE(is_uniform(eighths(0, highest_index), 8));
  EXPECT_TRUE(is_uniform(eighths(lowest_index, -1), 8));
  EXPECT_TRUE(is_uniform(eighths(lowest_index, lowest_index + 8), 8));
  // A remainder of 64 random bits would favour the first two thirds of this range.
  EXPECT_TRUE(is_uniform(eighths(0, Index{3} << 61), 8));
}

TEST_P(Indexing, PlacesThatSuitedOneExtentAreCheckedAgainstASmallerOne) {
  const auto x = upload(table({{5, 1, 0}, {0, 1, 5}}));
  const auto labels = argmin(x, per_row);
  EXPECT_TRUE(matches(sum_by_group(x, labels, 3), table({{0, 1, 5}, {0, 0, 0}, {5, 1, 0}})));
  EXPECT_THROW((void)sum_by_group(x, labels, 2), ArgumentError);
  const auto rows = upload<Index>(table({{2}}));
  EXPECT_TRUE(matches(take_rows(x.t(), rows), table({{0, 5}})));
  EXPECT_THROW((void)take_rows(x, rows), ArgumentError);
  EXPECT_THROW((void)take_rows(x, rt().random_integers(99, 1, 0, 3, 1)), ArgumentError);
  EXPECT_THROW((void)take_rows(x, rt().random_integers(99, 1, -1, 2, 1)), ArgumentError);
}

TEST_P(Indexing, RandomIntegersNeedARange) {
  EXPECT_THROW((void)rt().random_integers(2, 2, 5, 5, 1), ArgumentError);
  EXPECT_THROW((void)rt().random_integers(2, 2, 5, 4, 1), ArgumentError);
  EXPECT_THROW((void)rt().random_integers(2, 2, -1, highest_index, 1), ArgumentError);
  EXPECT_THROW((void)rt().random_integers(2, 2, lowest_index, highest_index, 1), ArgumentError);
  EXPECT_THROW((void)rt().random_integers(-1, 2, 0, 5, 1), ShapeError);
}

TEST_P(Indexing, RandomDrawsDependOnNeitherShapeNorBlocks) {
  const HostMatrix integers = download(rt().random_integers(150, 45, 0, 1000, 7));
  const HostMatrix order = download(rt().permutation(3001, 7));
  EXPECT_FALSE(matches(rt().random_integers(150, 45, 0, 1000, 8), integers));
  EXPECT_TRUE(matches(rt().random_integers(90, 7, 0, 1000, 7),
                      reference::slice(integers, {0, 90}, {0, 7})));
  Options other = options();
  other.devices = "cpu";
  other.block_size = 1_KiB;
  Runtime on_cpu(standalone(other));
  EXPECT_TRUE(matches(on_cpu.random_integers(150, 45, 0, 1000, 7), integers));
  EXPECT_TRUE(matches(on_cpu.permutation(3001, 7), order));
}

TEST_P(Indexing, LogicalOperationsGiveZeroOrOne) {
  const Doubles row = upload(table({{0, -0.0L, -2, not_a_number}}));
  const Doubles column = upload(table({{0}, {infinity}}));
  EXPECT_TRUE(identical(logical_and(row, column), table({{0, 0, 0, 0}, {0, 0, 1, 1}})));
  EXPECT_TRUE(identical(logical_or(row, column), table({{0, 0, 1, 1}, {1, 1, 1, 1}})));
  EXPECT_TRUE(identical(logical_not(row), table({{1, 1, 0, 0}})));
  const Indices large = rt().from_rows<Index>({{0, Index{1} << 32, lowest_index}});
  EXPECT_TRUE(matches(logical_and(large, large), table({{0, 1, 1}})));
}

TEST_P(Indexing, EvalStartsAVectorOfResults) {
  const HostMatrix host = numbered(301, 7);
  const Doubles x = upload(host);
  const std::vector<Doubles> results{x + x, sum(x, per_col), x};
  const auto tasks = [&] {
    rt().wait();
    return job_total(rt().stats().tasks);
  };
  const std::uint64_t before = tasks();
  eval(std::vector<Doubles>{});
  EXPECT_EQ(tasks(), before);
  eval(results);
  EXPECT_GT(tasks(), before);
  EXPECT_TRUE(matches(results[0], host + host));
  EXPECT_TRUE(matches(results[1], reference::sum(host, per_col)));
  EXPECT_TRUE(matches(results[2], host));
}

}  // namespace
}  // namespace spillway::test
