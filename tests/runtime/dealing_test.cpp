// Which device owns a block, and in which order the blocks are queued.
#include "runtime/graph/dealing.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <vector>

#include "scheduler/sites.hpp"

namespace spillway::runtime {
namespace {

std::vector<Index> sites_of_all(const Dealing& dealing) {
  std::vector<Index> sites(dealing.count());
  for (Index i = 0; i < dealing.count(); ++i) sites[i] = dealing.site_of(i);
  return sites;
}

/// Each turn has its own index, and no site gets a second turn before the others have had theirs.
void expect_fair_turns(const Dealing& dealing) {
  std::set<Index> indices;
  std::vector<Index> turns_had(dealing.sites());
  for (Index turn = 0; turn < dealing.count(); ++turn) {
    const Index index = dealing.index_at(turn);
    ASSERT_TRUE(index >= 0 && index < dealing.count() && indices.insert(index).second) << turn;
    ASSERT_EQ(turns_had[dealing.site_of(index)]++, turn / dealing.sites()) << turn;
  }
}

TEST(Dealings, EachSiteGetsOneRunOfNeighbours) {
  for (Index sites = 1; sites <= 9; ++sites) {
    for (Index count = 1; count <= 40; ++count) {
      SCOPED_TRACE(testing::Message() << count << " over " << sites);
      const Dealing dealing(count, sites);
      EXPECT_TRUE(std::ranges::is_sorted(sites_of_all(dealing)));
      expect_fair_turns(dealing);
    }
  }
}

TEST(Dealings, RunsLieAtTheSameFractionOfAnyCount) {
  EXPECT_THAT(sites_of_all(Dealing(2, 8)), testing::ElementsAre(0, 4));
  const Dealing coarse(8, 4);
  const Dealing fine(64, 4);
  for (Index i = 0; i < 64; ++i) EXPECT_EQ(fine.site_of(i), coarse.site_of(i / 8));
}

TEST(Dealings, TilesGoToAGridOfSites) {
  const Dealing dealing({Cuts(32, 8), Cuts(64, 8)}, 8);
  for (Index block = 0; block < 32; ++block) {
    EXPECT_EQ(dealing.site_of(block), block / 16 * 4 + block % 8 / 2) << block;
  }
  EXPECT_EQ(dealing.area_of(6), (Rect{{2, 4}, {4, 6}}));
  expect_fair_turns(dealing);
}

TEST(Dealings, TilesThatNoGridDividesGoInRuns) {
  const Dealing dealing({Cuts(40, 8), Cuts(40, 8)}, 4);
  EXPECT_EQ(sites_of_all(dealing), sites_of_all(Dealing(25, 4)));
  EXPECT_EQ(dealing.area_of(1), (Rect{{1, 3}, {0, 5}}));
}

TEST(Dealings, IrregularPartsGoInRunsToo) {
  const Dealing dealing({Cuts::of_lengths({3, 9, 1, 4, 2}), Cuts(1)}, 2);
  EXPECT_THAT(sites_of_all(dealing), testing::ElementsAre(0, 0, 0, 1, 1));
}

TEST(Dealings, RanksGetSharesInProportionToTheirDevices) {
  const scheduler::Sites sites({1, 3, 2});
  const Dealing dealing(12, 6);
  std::vector<int> ranks;
  std::vector<std::size_t> devices_of_the_second;
  for (Index i = 0; i < 12; ++i) {
    ranks.push_back(sites.rank_of(sites.site_of(dealing.shard_of(i))));
    if (ranks.back() != 1) continue;
    devices_of_the_second.push_back(sites.within_rank(dealing.shard_of(i)).value_or(1) % 3);
  }
  EXPECT_THAT(ranks, testing::ElementsAre(0, 0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2));
  EXPECT_THAT(devices_of_the_second, testing::ElementsAre(0, 0, 1, 1, 2, 2));
}

}  // namespace
}  // namespace spillway::runtime
