// Slabs that are taken and returned outside the scheduler's lock.
#include <gtest/gtest.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <spillway/errors.hpp>

#include "device/cpu/cpu_context.hpp"
#include "device/host.hpp"
#include "scheduler/memory/memory.hpp"

namespace spillway::scheduler {
namespace {

using device::mib;

/// A NUMA node's memory, which knows its latest slab.
class NodePages final : public device::MemorySource {
 public:
  std::byte* acquire(std::size_t size_bytes) override {
    held_bytes += size_bytes;
    latest_ = {pages_.acquire(size_bytes), size_bytes};
    return latest_.data();
  }
  void release(std::byte* data, std::size_t size_bytes) noexcept override {
    held_bytes -= size_bytes;
    pages_.release(data, size_bytes);
  }
  [[nodiscard]] bool has(const device::Reservation& range) const {
    return range.data >= latest_.data() && range.data < latest_.data() + latest_.size();
  }

  std::size_t held_bytes = 0;

 private:
  device::HostPages pages_;
  std::span<std::byte> latest_;
};

/// A device whose memory source can be held up, run out or fail.
class SlowDevice final : public device::DeviceContext, public device::MemorySource {
 public:
  explicit SlowDevice(int id) : DeviceContext(static_cast<device::DeviceId>(id), {}) {
    set_properties({.ordinal = id, .name = "slow", .host_node = id});
    while (streams().size() < stream_count)
      streams().push_back(std::make_unique<device::CpuStream>(*this));
  }

  std::size_t free_bytes() override { return limit_bytes - held_bytes; }
  MemorySource& device_memory() override { return *this; }
  MemorySource& host_memory() override { return pages_; }
  MemorySource& nearby_host_memory() override { return node; }

  std::byte* acquire(std::size_t size_bytes) override {
    const std::lock_guard lock(hold_up);
    if (fails) throw DeviceError{"no such luck"};
    if (size_bytes > free_bytes()) return nullptr;
    held_bytes += size_bytes;
    return pages_.acquire(size_bytes);
  }
  void release(std::byte* data, std::size_t size_bytes) noexcept override {
    const std::lock_guard lock(hold_up);
    held_bytes -= size_bytes;
    pages_.release(data, size_bytes);
  }

  NodePages node;
  std::mutex hold_up;
  std::atomic<bool> fails{false};
  std::atomic<std::size_t> limit_bytes{1024 * mib}, held_bytes{0};

 private:
  device::HostPages pages_;
};

class Resizing : public testing::Test {
 protected:
  Room ask(TierId tier, std::size_t size_bytes) {
    const Memory::Lock lock = memory.lock();
    return memory.allocate(tier, size_bytes, Effort::free_room, range);
  }

  Room insist(TierId tier, std::size_t size_bytes) {
    Memory::Lock lock = memory.lock();
    for (;; memory.await_progress(lock)) {
      const Room room = memory.allocate(tier, size_bytes, Effort::free_room, range);
      if (room != Room::later) return room;
    }
  }

  Room insist_near(TierId device, std::size_t size_bytes) {
    Memory::Lock lock = memory.lock();
    for (;; memory.await_progress(lock)) {
      const Room room = memory.allocate_near(device, size_bytes, Effort::free_room, range);
      if (room != Room::later) return room;
    }
  }

  void free_last(TierId tier) {
    const Memory::Lock lock = memory.lock();
    memory.free(tier, range);
  }

  SlowDevice first{0}, second{1};
  Memory memory{{&first, &second},
                {.device_bytes = 512 * mib, .host_bytes = 512 * mib, .resizes_aside = true},
                [] {},
                [] {}};
  device::Reservation range;
};

TEST_F(Resizing, ADeviceThatWaitsForASlabHoldsUpNoOther) {
  std::unique_lock slow(first.hold_up);
  EXPECT_EQ(ask(0, mib), Room::later);
  EXPECT_EQ(insist(1, mib), Room::ready);
  EXPECT_EQ(ask(0, mib), Room::later);
  slow.unlock();
  EXPECT_EQ(insist(0, mib), Room::ready);
  EXPECT_EQ(ask(0, mib), Room::ready);
  EXPECT_EQ(first.held_bytes, 256 * mib);
}

TEST_F(Resizing, EmptySlabsPayForALargerOneAndAreReturnedOnRequest) {
  ASSERT_EQ(insist(0, mib), Room::ready);
  free_last(0);
  ASSERT_EQ(insist(0, 400 * mib), Room::ready);
  EXPECT_EQ(first.held_bytes, 400 * mib);
  EXPECT_EQ(ask(0, 200 * mib), Room::none);
  free_last(0);
  Memory::Lock lock = memory.lock();
  memory.release_cached(lock);
  EXPECT_EQ(first.held_bytes, 0U);
}

TEST_F(Resizing, ARefusalEndsTheWaitAndAFailureIsThrownOnce) {
  first.limit_bytes = 3 * mib;
  EXPECT_EQ(insist(0, 4 * mib), Room::none);
  EXPECT_EQ(insist(0, 2 * mib), Room::ready);
  second.fails = true;
  EXPECT_THROW(insist(1, mib), DeviceError);
  second.fails = false;
  EXPECT_EQ(insist(1, mib), Room::ready);
}

TEST_F(Resizing, TheHostKeepsADevicesBlocksInItsNodeUntilTheBudgetForbidsThat) {
  for (const TierId device : {1, 0, 1, 0}) {
    ASSERT_EQ(insist_near(device, 64 * mib), Room::ready);
    EXPECT_TRUE((device == 0 ? first : second).node.has(range));
  }
  ASSERT_EQ(insist_near(1, 128 * mib), Room::ready);
  EXPECT_TRUE(second.node.has(range));
  ASSERT_EQ(insist_near(1, 128 * mib), Room::ready);
  EXPECT_TRUE(first.node.has(range));
  EXPECT_EQ(insist_near(1, mib), Room::none);
  EXPECT_EQ(first.node.held_bytes + second.node.held_bytes, 512 * mib);
}

}  // namespace
}  // namespace spillway::scheduler
