// The functions that move a matrix's blocks, hold them and find them.
#include <gmock/gmock.h>

#include <filesystem>
#include <vector>

#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"

namespace spillway::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

SPILLWAY_PRESSURE_SUITE(Residency);

TEST_P(Residency, LocateListsTheBlocksInOrder) {
  start({.device = 24, .split = 3});
  const std::vector<BlockLocation> blocks = locate(panels(9).matrix);
  ASSERT_EQ(blocks.size(), 9U);
  for (int i = 0; i < 9; ++i) {
    EXPECT_EQ(blocks[i].rows.begin, i * panel_rows);
    EXPECT_EQ(blocks[i].cols.end, panel_cols);
    EXPECT_EQ(blocks[i].size.count, panel_size.count);
    EXPECT_THAT(blocks[i].devices, ElementsAre(i / 3));
    EXPECT_FALSE(blocks[i].on_host || blocks[i].on_disk);
  }
}

TEST_P(Residency, LocateCoversEachCellOfATransposeOrOfPendingWork) {
  start({.device = 24, .split = 2});
  const Matrix<double> x = upload_counting(rt(), {300, 700}).matrix;
  for (const Matrix<double>& matrix : {x.t(), x + 1, x.slice({5, 290}, {100, 650})}) {
    HostMatrix covered(matrix.rows(), matrix.cols());
    for (const BlockLocation& block : locate(matrix)) {
      EXPECT_FALSE(block.devices.empty());
      for (Index row = block.rows.begin; row < block.rows.end; ++row) {
        for (Index col = block.cols.begin; col < block.cols.end; ++col) covered(row, col) += 1;
      }
    }
    EXPECT_TRUE(matches(covered, HostMatrix(matrix.rows(), matrix.cols(), 1)));
  }
}

TEST_P(Residency, OffloadFillsTheHostAndThenTheDisk) {
  start({.device = 24, .host = 10, .disk = 24});
  const Counting x = panels(16);
  offload(x.matrix);
  EXPECT_EQ(census(x.matrix), (Census{0, 10, 6}));
  reset_stats();
  offload(x.matrix);
  EXPECT_EQ(settled_stats().bytes_to_host, 0U);
  EXPECT_TRUE(x.reads_back());
  EXPECT_TRUE(x.adds_up());
}

TEST_P(Residency, OffloadWithNoRoomLeavesTheMatrixUnharmed) {
  start({.device = 24, .host = 4});
  const Counting x = panels(16);
  EXPECT_THAT(failure_of<OutOfMemory>([&] { offload(x.matrix); }),
              testing::AllOf(HasSubstr("offload"), HasSubstr("SPILLWAY_HOST_MEMORY")));
  EXPECT_TRUE(x.adds_up());
}

TEST_P(Residency, PrefetchSavesTheNextPassItsTransfers) {
  start({.device = 24, .host = 8, .disk = 24, .split = 2});
  const Counting x = panels(16);
  offload(x.matrix);
  prefetch(x.matrix);
  reset_stats();
  EXPECT_EQ(census(x.matrix).on_devices, 16);
  EXPECT_TRUE(x.adds_up());
  EXPECT_EQ(settled_stats().bytes_to_device, 0U);
}

TEST_P(Residency, PrefetchBringsOnlyWhatFits) {
  start({.device = 24, .host = 64});
  const Counting x = panels(64);
  offload(x.matrix);
  reset_stats();
  prefetch(x.matrix);
  EXPECT_EQ(settled_stats().evictions, 0U);
  EXPECT_GE(census(x.matrix).on_devices, 18);
  EXPECT_FALSE(locate(x.matrix).front().devices.empty());
}

TEST_P(Residency, NoPolicyEvictsWhatIsKeptResident) {
  for (const Eviction policy : all_policies) {
    SCOPED_TRACE(static_cast<int>(policy));
    start({.device = 32, .host = 128, .eviction = policy});
    const Counting kept = panels(8);
    offload(kept.matrix);
    Resident hold = keep_resident(kept.matrix);
    const Counting other = panels(64);
    EXPECT_TRUE(other.adds_up());
    offload(kept.matrix);
    EXPECT_EQ(census(kept.matrix).on_devices, 8);

    hold = {};
    offload(kept.matrix);
    EXPECT_EQ(census(kept.matrix).on_devices, 0);
    EXPECT_TRUE(kept.reads_back());
  }
}

TEST_P(Residency, WhatFitsTheBudgetCanBeKeptWhereverItsBlocksLie) {
  start({.device = 24, .host = 24});
  Counting small = upload_counting(rt(), {4, 4});
  const Counting x = panels(24);
  small = {};  // The free room is now in two pieces, at either end of the blocks.
  const Resident hold = keep_resident(x.matrix);
  EXPECT_EQ(census(x.matrix).on_devices, 24);
}

TEST_P(Residency, KeepingTooMuchHoldsNothing) {
  start({.device = 24, .host = 64});
  const Counting x = panels(32);
  EXPECT_THAT(failure_of<OutOfMemory>([&] { return keep_resident(x.matrix); }),
              HasSubstr("keep_resident"));
  offload(x.matrix);
  EXPECT_EQ(census(x.matrix).on_devices, 0);
  EXPECT_TRUE(x.adds_up());
}

TEST_P(Residency, WorkFailsRatherThanWaitsForAHeldDevice) {
  start({.device = 24, .host = 64});
  const Counting x = panels(24);
  const Counting other = panels(8);
  {
    const Resident hold = keep_resident(x.matrix);
    EXPECT_THROW(std::ignore = other.adds_up(), OutOfMemory);
  }
  EXPECT_TRUE(other.adds_up());
}

TEST_P(Residency, AHoldOutlivesItsMatrixAndItsRuntime) {
  start({.device = 24, .host = 24});
  const Resident hold = keep_resident(panels(16).matrix);
  EXPECT_EQ(census(panels(16).matrix), (Census{8, 8, 0}));
  start({.device = 24});
}

TEST_P(Residency, ReleasingCachedMemoryKeepsOneCopyOfEachBlock) {
  start({.device = 24, .host = 8, .disk = 24});
  const Counting x = panels(16);
  offload(x.matrix);
  EXPECT_TRUE(x.adds_up());
  EXPECT_EQ(census(x.matrix), (Census{16, 8, 8}));
  rt().release_cached_memory();
  EXPECT_EQ(census(x.matrix), (Census{16, 0, 0}));
  EXPECT_EQ(std::filesystem::file_size(spill_folder().open_file()), 0U);

  offload(x.matrix);
  rt().release_cached_memory();
  EXPECT_EQ(census(x.matrix), (Census{0, 8, 8}));
  EXPECT_TRUE(x.adds_up());
}

TEST_P(Residency, AnEmptyMatrixHasNoBlocksAndAnUnassignedOneIsAMistake) {
  start({.device = 24});
  const Matrix<float> empty = rt().zeros<float>(0, 5);
  prefetch(empty);
  offload(empty);
  const Resident hold = keep_resident(empty);
  EXPECT_TRUE(locate(empty).empty());

  const Matrix<float> unassigned;
  EXPECT_THROW(prefetch(unassigned), ArgumentError);
  EXPECT_THROW(offload(unassigned), ArgumentError);
  EXPECT_THROW(std::ignore = keep_resident(unassigned), ArgumentError);
  EXPECT_THROW(std::ignore = locate(unassigned), ArgumentError);
}

}  // namespace
}  // namespace spillway::test
