// Work whose tasks depend on cells, of which a rank still plans only its own.
#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "tests/ranks/fixture.hpp"

namespace spillway::test {
namespace {

constexpr Bytes relayed_block = 4_KiB;
constexpr Index relayed_cols = 8;
constexpr Index relayed_block_rows = 64;

/// Some rows of a `Counting` matrix.
std::vector<double> counted_rows(const std::vector<Index>& rows) {
  std::vector<double> cells;
  for (const Index row : rows) {
    for (Index col = 0; col < relayed_cols; ++col) {
      cells.push_back(static_cast<double>(row * relayed_cols + col));
    }
  }
  return cells;
}

/// So many numbers below `extent`, far from their neighbours.
std::vector<Index> scattered_below(Index extent, Index count) {
  std::vector<Index> numbers(count);
  for (Index i = 0; i < count; ++i) numbers[i] = i * 7919 % extent;
  return numbers;
}

class Relays : public RanksTest {
 protected:
  /// The blocks of a list of indices then end on other ranks than those of the matrix.
  static Index uneven_rows() { return relayed_block_rows * (50 * job_size() + 1) + 5; }

  Matrix<double> counting(Index rows) { return upload_counting(rt(), {rows, relayed_cols}).matrix; }
  Matrix<Index> column(const std::vector<Index>& cells) {
    return rt().from_host<Index>(std::ssize(cells), 1, cells);
  }

  /// Of the others' tasks, a rank may plan those that cut out or read the ends of its lists.
  void expect_own_plan(const std::function<Matrix<double>()>& work,
                       const std::vector<double>& wanted) {
    constexpr std::uint64_t at_the_ends = 24;
    reset_stats();
    const Matrix<double> result = work().eval();
    const Stats stats = settled_stats();
    EXPECT_LE(stats.tasks_planned_for_others, at_the_ends);
    EXPECT_GT(job_total(stats.tasks), 2 * at_the_ends);
    EXPECT_GT(job_total(stats.bytes_to_other_ranks), 0U);
    EXPECT_TRUE(result.to_vector() == wanted);
    EXPECT_EQ(sum(result).item(), std::reduce(wanted.begin(), wanted.end()));
  }

  void expect_own_takes(const Matrix<double>& x, const std::vector<Index>& rows) {
    const Matrix<Index> indices = column(rows);
    expect_own_plan([&] { return take_rows(x, indices); }, counted_rows(rows));
  }

  void expect_own_filter(const Matrix<double>& x, const std::function<bool(Index)>& keeps) {
    std::vector<Index> flags(x.rows());
    std::vector<Index> kept;
    for (Index row = 0; row < x.rows(); ++row) {
      flags[row] = keeps(row) ? 1 : 0;
      if (keeps(row)) kept.push_back(row);
    }
    const Matrix<Index> mask = column(flags);
    expect_own_plan([&] { return filter_rows(x, mask); }, counted_rows(kept));
  }

  void expect_own_sums(const Matrix<double>& x, Index count) {
    const std::vector<Index> groups = scattered_below(count, x.rows());
    std::vector<double> sums(count * relayed_cols);
    for (Index cell = 0; cell < x.rows() * relayed_cols; ++cell) {
      sums[groups[cell / relayed_cols] * relayed_cols + cell % relayed_cols] +=
          static_cast<double>(cell);
    }
    const Matrix<Index> labels = column(groups);
    expect_own_plan([&] { return sum_by_group(x, labels, count); }, sums);
  }

  void expect_own_plans() {
    const Matrix<double> x = counting(uneven_rows());
    for (const Index count : {Index{60}, Index{700}, Index{1500}, x.rows()}) {
      SCOPED_TRACE(count);
      expect_own_takes(x, scattered_below(x.rows(), count));
    }
    expect_own_takes(x, scattered_below(relayed_block_rows, x.rows()));
    expect_own_filter(x, [](Index row) { return row % 3 != 0; });
    expect_own_filter(x, [](Index row) { return row % 1000 == 999; });
    expect_own_filter(x, [&](Index row) { return row >= x.rows() / 4 * 3; });
    expect_own_sums(x, 1000);
  }
};
INSTANTIATE_TEST_SUITE_P(Ranks, Relays, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(Relays, ARankPlansItsOwnPartOfTakesFiltersAndSumsByManyGroups) {
  for (const int split : {1, 1 + job_rank() % 3}) {
    start({.device = 8192, .split = split, .block_size = relayed_block});
    expect_own_plans();
  }
}

TEST_P(Relays, WhatOneShardNeedsMayComeInSeveralRoundsAndBeSpilled) {
  start({.device = 40, .host = 16, .disk = 4096, .block_size = relayed_block});
  expect_own_plans();
  EXPECT_GT(total(&Stats::bytes_to_disk), 0U);
}

TEST_P(Relays, ARankSortsOnlyItsOwnEntriesIntoASparseMatrix) {
  start({.device = 8192, .block_size = relayed_block});
  constexpr Index side = 997;
  constexpr Index entries_in_block = 512;
  const Index lists = Index{8} * job_size();
  const std::vector<Index> cells = scattered_below(side * side, lists * entries_in_block);
  std::vector<Index> rows;
  std::vector<Index> cols;
  std::vector<double> wanted(side);
  for (const Index cell : cells) {
    rows.push_back(cell % side);
    cols.push_back(cell / side);
    wanted[rows.back()] += static_cast<double>(cols.back());
  }
  const Matrix<Index> row = column(rows);
  const Matrix<Index> col = column(cols);
  const Matrix<double> ones = rt().full<double>(row.rows(), 1, 1).eval();
  reset_stats();
  const Matrix<double> sparse = from_coo(side, side, row, col, ones);
  const Stats stats = settled_stats();
  EXPECT_LE(stats.tasks_planned_for_others, 2 * lists) << "only those that list the entries";
  EXPECT_GT(job_total(stats.tasks), 20 * lists);
  EXPECT_TRUE(matmul(sparse, rt().arange<double>(side)).to_vector() == wanted);
}

TEST_P(Relays, OperandsNeedNotBeStored) {
  start({.device = 8192, .block_size = relayed_block});
  const Matrix<double> x = (counting(uneven_rows()) - 1).eval();
  std::vector<Index> last_rows(x.rows() - 100);
  std::iota(last_rows.begin(), last_rows.end(), 100);
  expect_own_plan([&] { return filter_rows(x + 1, x.slice(all, {1, 2}) >= 100 * relayed_cols); },
                  counted_rows(last_rows));
  expect_own_plan([&] { return take_rows(x + 1, rt().arange<Index>(x.rows() - 100) + 100); },
                  counted_rows(last_rows));
}

TEST_P(Relays, AFailedSourceFailsTheResultOnEveryRank) {
  start({.device = 8192, .block_size = relayed_block});
  const Matrix<double> x = counting(uneven_rows());
  const Matrix<double> failed = (x * solve(upload(scalar(0)), upload(scalar(1)))).eval();
  for (const Index count : {Index{60}, x.rows()}) {
    const Matrix<Index> indices = column(scattered_below(x.rows(), count));
    EXPECT_THROW(std::ignore = take_rows(failed, indices).to_vector(), NumericError);
  }
  const auto mask_of = [](const Matrix<double>& cells) { return cells.slice(all, {0, 1}) > 999; };
  EXPECT_THROW(std::ignore = filter_rows(failed, mask_of(x)).to_vector(), NumericError);
  EXPECT_THROW(std::ignore = filter_rows(x, mask_of(failed)), NumericError);
  expect_it_works();
}

TEST_P(Relays, ARankWithNoRoomForWhatItIsSentFailsOnlyThatValue) {
  start({.device = job_rank() == 0 ? 100U : 8192U, .block_size = relayed_block});
  const Counting x = upload_counting(rt(), {relayed_block_rows * 40 * job_size(), relayed_cols});
  const Matrix<Index> indices = column(scattered_below(x.matrix.rows(), 2 * x.matrix.rows()));
  EXPECT_THAT(failure_of<Error>([&] { return take_rows(x.matrix, indices).to_vector(); }),
              testing::HasSubstr("SPILLWAY_DEVICE_MEMORY"));
  EXPECT_TRUE(x.adds_up());
  expect_it_works();
}

}  // namespace
}  // namespace spillway::test
