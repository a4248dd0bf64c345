// Copies that reach the driver outside the scheduler's lock.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <future>
#include <optional>
#include <spillway/errors.hpp>
#include <utility>

#include "device/cpu/cpu_context.hpp"
#include "device/launch_gate.hpp"
#include "device/sizes.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {
namespace {

/// Whether a future is ready before a wait that would be a hang gives up.
template <class Future>
bool arrives(const Future& future) {
  return future.wait_for(std::chrono::seconds(20)) == std::future_status::ready;
}

/// Two devices that hold two blocks each.
class Deferring : public testing::Test {
 protected:
  static constexpr std::size_t block_bytes = 4 * device::kib;

  void TearDown() override { device::CpuStream::set_before_queueing_copy(nullptr); }

  void start(device::PeerCopier* copier = nullptr) {
    scheduler_.emplace(pool_, MemorySettings{.device_bytes = 2 * block_bytes,
                                             .host_bytes = 8 * block_bytes,
                                             .copier = copier,
                                             .distances = {{0, 1}, {}}});
  }

  Scheduler& scheduler() { return scheduler_.value(); }

  BlockPtr block_on(TierId device, int value) {
    BlockPtr block = scheduler().make_block(block_bytes, true);
    scheduler().write(*block, device, [=](std::size_t, std::span<std::byte> bytes) {
      std::ranges::fill(bytes, static_cast<std::byte>(value));
    });
    return block;
  }

  int value_on(TierId device, Block& block) {
    const auto [data, ready] = scheduler().lease(block, device);
    const std::shared_ptr<void> end(nullptr,
                                    [&](void*) { scheduler().end_lease(block, device, {}); });
    ready.synchronize();
    return static_cast<int>(data[block_bytes - 1]);
  }

  /// The next thread that queues a copy calls `action` first.
  static void before_next_copy(std::function<void()> action) {
    static std::function<void()> next;
    static std::atomic<bool> is_armed{false};
    next = std::move(action);
    is_armed = true;
    device::CpuStream::set_before_queueing_copy([] {
      if (is_armed.exchange(false)) next();
    });
  }

  /// Device 1 must load and read blocks while the first copy that `work` causes is being queued.
  void expect_device_1_to_go_on_during(const std::function<void()>& work) {
    std::promise<void> stuck;
    std::promise<void> went_on;
    before_next_copy([&, signal = went_on.get_future().share()] {
      stuck.set_value();
      EXPECT_TRUE(arrives(signal));
    });
    auto working = std::async(std::launch::async, work);
    EXPECT_TRUE(arrives(stuck.get_future()));
    const BlockPtr block = block_on(1, 9);
    scheduler().offload({block});
    EXPECT_EQ(value_on(1, *block), 9);
    went_on.set_value();
    working.get();
    scheduler().wait();
  }

 private:
  device::ContextPool pool_{"cpu", 2};
  std::optional<Scheduler> scheduler_;
};

TEST_F(Deferring, ASlowFetchHoldsUpNoOtherDevice) {
  start();
  const BlockPtr block = block_on(1, 7);
  expect_device_1_to_go_on_during([&] { EXPECT_EQ(value_on(0, *block), 7); });
}

TEST_F(Deferring, ASlowEvictionHoldsUpNoOtherDeviceAndKeepsItsRangeFromTheNextBlock) {
  start();
  std::array<BlockPtr, 2> blocks{block_on(0, 1), block_on(0, 2)};
  expect_device_1_to_go_on_during([&] {
    const device::Reservation range = scheduler().reserve(0, block_bytes);
    range.users.synchronize();
    std::fill_n(range.data, block_bytes, std::byte{});
    scheduler().release(0, range);
  });
  EXPECT_EQ(value_on(0, *blocks[0]), 1);
  EXPECT_EQ(value_on(0, *blocks[1]), 2);
}

TEST_F(Deferring, ACopyIsQueuedThoughNobodyWaitsForIt) {
  start();
  const BlockPtr block = block_on(0, 1);
  std::promise<void> queued;
  before_next_copy([&] { queued.set_value(); });
  scheduler().offload({block});
  EXPECT_TRUE(arrives(queued.get_future()));
  scheduler().wait();
}

TEST_F(Deferring, ARefusedCopyFailsItsReadersAndNotTheNextUsersOfItsMemory) {
  start();
  BlockPtr lost = block_on(0, 1);
  before_next_copy([] { throw DeviceError{"refused"}; });
  scheduler().offload({lost});
  EXPECT_THROW(value_on(0, *lost), DeviceError);
  EXPECT_THROW(value_on(1, *lost), DeviceError);
  lost = nullptr;
  for (const TierId device : {0, 1}) {
    const std::vector blocks{block_on(device, 2), block_on(device, 3)};
    scheduler().offload(blocks);
    EXPECT_EQ(value_on(device, *blocks[0]), 2);
    EXPECT_EQ(value_on(device, *blocks[1]), 3);
  }
  EXPECT_NO_THROW(scheduler().wait());
}

/// As NCCL's does over several GPUs.
class PausingCopier final : public device::PeerCopier {
 public:
  void copy(device::Stream& stream, std::byte* to, device::DeviceContext& /*holder*/,
            const std::byte* from, device::Event /*ready*/, std::size_t size_bytes) override {
    called.set_value();
    const device::LaunchPause pause;
    stream.copy(to, from, size_bytes);
  }

  std::promise<void> called;
};

// A callback of `map_blocks` holds a pass, and may drop a matrix.
TEST_F(Deferring, TheHolderOfALaunchPassMayDropABlockWhileAGroupWaitsForIt) {
  PausingCopier copier;
  start(&copier);
  const BlockPtr block = block_on(1, 7);
  BlockPtr dropped = block_on(1, 8);
  std::future<int> fetching;
  std::future<void> dropping;
  {
    const device::LaunchPass pass;
    fetching = std::async(std::launch::async, [&] { return value_on(0, *block); });
    EXPECT_TRUE(arrives(copier.called.get_future()));
    dropping = std::async(std::launch::async, [&] { dropped = nullptr; });
    EXPECT_TRUE(arrives(dropping));
  }
  EXPECT_EQ(fetching.get(), 7);
}

}  // namespace
}  // namespace spillway::scheduler
