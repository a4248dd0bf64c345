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

}  // namespace
}  // namespace spillway::device
