// Where blocks go on machines whose devices are not all equally near.
#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "device/sizes.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {
namespace {

/// Devices 0 and 3 have a fast link, 0 and 2 a slow one, and 1 has none. Each holds four blocks.
class Topology : public testing::Test {
 protected:
  using Devices = std::vector<int>;
  static constexpr std::size_t block_bytes = 4 * device::kib;

  void start(std::size_t host_blocks) {
    scheduler_.emplace(
        pool_,
        MemorySettings{.device_bytes = 4 * block_bytes,
                       .host_bytes = host_blocks * block_bytes,
                       .distances = {{0, 1, 2, 3}, {{0, 3, 0}, {3, 0, 0}, {0, 2, 1}, {2, 0, 1}}}});
  }

  Scheduler& scheduler() { return scheduler_.value(); }

  BlockPtr block_on(TierId device) {
    BlockPtr block = scheduler().make_block(block_bytes, true);
    scheduler().write(*block, device, [](std::size_t, std::span<std::byte> bytes) {
      std::ranges::fill(bytes, std::byte{1});
    });
    return block;
  }

  void bring(Block& block, TierId device) {
    scheduler().lease(block, device).second.synchronize();
    scheduler().end_lease(block, device, {});
  }

  Whereabouts evict_from(TierId device) {
    const BlockPtr block = kept_.emplace_back(block_on(device));
    scheduler().await(*block);
    scheduler().release(device, scheduler().reserve(device, 4 * block_bytes));
    return scheduler().locate(*block);
  }

 private:
  device::ContextPool pool_{"cpu", 4};
  std::optional<Scheduler> scheduler_;
  std::vector<BlockPtr> kept_;
};

TEST_F(Topology, BlocksLeaveForTheFastestLinkThenASlowOneThenTheHost) {
  start(8);
  for (const int peer : {3, 3, 3, 2, 2, 2}) EXPECT_EQ(evict_from(0).devices, Devices{peer});
  EXPECT_TRUE(evict_from(0).on_host);
}

TEST_F(Topology, APeerWithNoLinkIsTheLastResort) {
  start(1);
  EXPECT_TRUE(evict_from(1).on_host);
  EXPECT_EQ(evict_from(1).devices, Devices{0});
}

TEST_F(Topology, ABlockComesFromTheHostRatherThanThroughIt) {
  start(8);
  const BlockPtr block = block_on(0);
  scheduler().offload({block});
  for (const TierId device : {0, 1, 3}) bring(*block, device);
  const Counters counters = scheduler().counters();
  EXPECT_EQ(counters.devices[1].in.bytes, block_bytes);
  EXPECT_EQ(counters.devices[1].from_peers.bytes, 0U);
  EXPECT_EQ(counters.devices[3].in.bytes, 0U);
  EXPECT_EQ(counters.devices[3].from_peers.bytes, block_bytes);
}

}  // namespace
}  // namespace spillway::scheduler
