// From its second time on, a pass is launched as runs, which must behave as their tasks would.
#include <gmock/gmock.h>

#include "tests/support/job.hpp"
#include "tests/support/pressure.hpp"

namespace spillway::test {
namespace {

SPILLWAY_PRESSURE_SUITE(Runs);

TEST_P(Runs, AreSplitWhenTheirMemoryIsNotFree) {
  const auto compute = [&](const Tiers& tiers) {
    start(tiers);
    const auto x = rt().random_normal<double>(24 * panel_rows, panel_cols, 1).eval();
    Matrix<double> doubled;
    Matrix<double> sums;
    for (int step = 0; step < 2; ++step) {
      doubled = x * 2;
      sums = sum(x * x, per_col);
      reset_stats();
      eval(doubled, sums);
    }
    const Stats stats = settled_stats();
    return std::tuple(sums.to_vector(), doubled.to_vector(), stats.tasks, stats.evictions > 0);
  };
  const auto [sums, doubled, tasks, evicted] = compute({.device = 128});
  const auto split = compute({.device = 32, .host = 64});
  EXPECT_EQ(std::get<0>(split), sums);
  EXPECT_TRUE(std::get<1>(split) == doubled);
  EXPECT_EQ(std::get<2>(split), tasks);
  EXPECT_FALSE(evicted);
  EXPECT_TRUE(std::get<3>(split) || job_size() > 1);
}

TEST_P(Runs, NeedNoMoreRoomThanTheirTasks) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  start({.device = 32});
  auto x = panels(28).matrix;
  for (int step = 0; step < 3; ++step) {
    x = x + 1;
    x.eval();
  }
  EXPECT_TRUE((Counting{x, 3}.reads_back()));
}

TEST_P(Runs, OfSeveralKernelsAreSplitToo) {
  const auto smooth = [&](const Tiers& tiers) {
    start(tiers);
    constexpr Index rows = 200 * panel_rows / 8;
    auto grid = rt().random_uniform<double>(rows, panel_cols, 1).eval();
    const Range inner{1, panel_cols - 1};
    for (int step = 0; step < 4; ++step) {
      grid.set({1, rows - 1}, inner,
               (grid.slice({0, rows - 2}, inner) + grid.slice({2, rows}, inner)) / (step + 2));
      grid.eval();
    }
    return grid.to_vector();
  };
  constexpr Bytes eighth{panel_size.count / 8};
  EXPECT_TRUE(smooth({.device = 210, .host = 256, .block_size = eighth}) ==
              smooth({.device = 1024, .block_size = eighth}));
}

TEST_P(Runs, PassAFailureOnlyToTheJobsThatReadIt) {
  start({.device = 64});
  auto x = panels(8).matrix;
  for (int step = 0; step < 2; ++step) {
    (x + 1).eval();
    std::ignore = sum(x).item();
  }
  const auto singular = solve(rt().zeros<double>(2, 2), rt().full<double>(2, 1, 1));
  x.set({0, 2}, {0, 1}, singular);
  x.eval();
  const auto shifted = (x + 1).eval();
  EXPECT_THROW(std::ignore = shifted.at(0, 0), NumericError);
  EXPECT_EQ(shifted.at(panel_rows, 0), panel_rows * panel_cols + 1);
  EXPECT_THROW(std::ignore = sum(x).item(), NumericError);
}

TEST_P(Runs, RunWhereTheirBlocksAre) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  start({.device = 64, .split = 4});
  const Counting x = panels(32);
  EXPECT_TRUE(x.adds_up());
  reset_stats();
  EXPECT_TRUE(x.adds_up());
  EXPECT_THAT(settled_stats().tasks_per_device, testing::Each(testing::Ge(8U)));
  EXPECT_LE(settled_stats().bytes_between_devices, 3 * panel_cols * sizeof(double));
}

}  // namespace
}  // namespace spillway::test
