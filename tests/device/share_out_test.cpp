#include "device/ranks/share_out.hpp"

#include <gtest/gtest.h>

#include <cstddef>
#include <vector>

namespace spillway::device {
namespace {

using Shares = std::vector<std::vector<std::size_t>>;

Shares shares_of(const std::vector<Seat>& seats) {
  Shares shares(seats.size());
  for (std::size_t rank = 0; rank < seats.size(); ++rank) shares[rank] = share_out(seats, rank);
  return shares;
}

const Seat four{"a", {"w", "x", "y", "z"}};

TEST(ShareOut, RanksOfAHostDivideItsGpus) {
  EXPECT_EQ(shares_of({four}), (Shares{{0, 1, 2, 3}}));
  EXPECT_EQ(shares_of({four, four}), (Shares{{0, 1}, {2, 3}}));
  EXPECT_EQ(shares_of({four, four, four}), (Shares{{0}, {1}, {2, 3}}));
  EXPECT_EQ(shares_of({four, four, four, four}), (Shares{{0}, {1}, {2}, {3}}));
}

TEST(ShareOut, NeighboursShareWhenThereAreTooFew) {
  const Seat two{"a", {"x", "y"}};
  EXPECT_EQ(shares_of({two, two, two}), (Shares{{0}, {0}, {1}}));
  EXPECT_EQ(shares_of({two, two, two, two}), (Shares{{0}, {0}, {1}, {1}}));
}

TEST(ShareOut, HostsAreIndependentHoweverRanksAreDealt) {
  const Seat elsewhere{"b", four.gpus};
  EXPECT_EQ(shares_of({four, elsewhere, four}), (Shares{{0, 1}, {0, 1, 2, 3}, {2, 3}}));
}

TEST(ShareOut, ALaunchersChoiceIsKept) {
  EXPECT_EQ(shares_of({{"a", {"w", "x"}}, {"a", {"y", "z"}}, {"a", {}}}),
            (Shares{{0, 1}, {0, 1}, {}}));
}

TEST(ShareOut, NcclTellsGpusApartByHostAndBusId) {
  const Seat buses{"a", {"1", "2", "3", "4"}};
  EXPECT_FALSE(nccl_sees_a_gpu_twice({four, four}, {buses, buses}));
  const Seat slices_of_two_cards{"a", {"1", "1", "2", "2"}};
  EXPECT_TRUE(nccl_sees_a_gpu_twice({four, four}, {slices_of_two_cards, slices_of_two_cards}));
  const std::vector<Seat> a_slice_each{{"a", {"w"}}, {"a", {"x"}}};
  EXPECT_TRUE(nccl_sees_a_gpu_twice(a_slice_each, {{"a", {"1"}}, {"a", {"1"}}}));
  EXPECT_FALSE(nccl_sees_a_gpu_twice(a_slice_each, {{"a", {"1"}}, {"b", {"1"}}}));
}

TEST(ShareOut, NcclConnectsAHostAndARackAtTheStartButNotAWholeCluster) {
  EXPECT_TRUE(may_be_nccl_neighbours(0, 896, true));
  EXPECT_TRUE(may_be_nccl_neighbours(72, 143, false));
  EXPECT_TRUE(may_be_nccl_neighbours(143, 72, false));
  EXPECT_FALSE(may_be_nccl_neighbours(72, 144, false));
  EXPECT_FALSE(may_be_nccl_neighbours(144, 72, false));
}

}  // namespace
}  // namespace spillway::device
