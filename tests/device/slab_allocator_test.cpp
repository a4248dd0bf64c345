#include "device/slab_allocator.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>
#include <vector>

#include "device/cpu/cpu_context.hpp"
#include "device/sizes.hpp"
#include "tests/support/gate.hpp"

namespace spillway::device {
namespace {

/// Untouched pages, up to a limit that stands for what other processes have left.
struct LimitedSource final : MemorySource {
  std::byte* acquire(std::size_t size_bytes) override {
    if (held_bytes + size_bytes > limit_bytes) return nullptr;
    held_bytes += size_bytes;
    ++acquisitions;
    return pages.acquire(size_bytes);
  }

  void release(std::byte* data, std::size_t size_bytes) noexcept override {
    held_bytes -= size_bytes;
    pages.release(data, size_bytes);
  }

  HostPages pages;
  std::size_t limit_bytes = std::numeric_limits<std::size_t>::max();
  std::size_t held_bytes = 0;
  int acquisitions = 0;
};

/// Allocates until it is refused. Gives the ranges in the order of their addresses.
std::vector<Reservation> fill(SlabAllocator& allocator, std::size_t size_bytes) {
  std::vector<Reservation> ranges;
  while (auto range = allocator.allocate(size_bytes)) ranges.push_back(std::move(*range));
  std::ranges::sort(ranges, {}, &Reservation::data);
  return ranges;
}

TEST(Slabs, TheBudgetIsHard) {
  LimitedSource source;
  {
    SlabAllocator allocator(source, 10 * mib + 100);
    EXPECT_EQ(source.held_bytes, 0U);
    EXPECT_FALSE(allocator.allocate(std::numeric_limits<std::size_t>::max()));
    EXPECT_EQ(fill(allocator, mib).size(), 10U);
    EXPECT_FALSE(allocator.allocate(1));
    EXPECT_FALSE(allocator.starved());
    EXPECT_EQ(source.held_bytes, 10 * mib);
    EXPECT_EQ(allocator.stats().peak_bytes, 10 * mib);
  }
  EXPECT_EQ(source.held_bytes, 0U);
}

TEST(Slabs, FreedRangesAreReusedBestFitFirst) {
  LimitedSource source;
  SlabAllocator allocator(source, 8 * mib);
  const std::vector<Reservation> ranges = fill(allocator, mib);
  for (const int i : {0, 1, 2, 5}) allocator.free(ranges[i]);
  allocator.reset_stats();
  EXPECT_EQ(allocator.allocate(mib).value().data, ranges[5].data);
  EXPECT_EQ(allocator.stats().allocations, 1U);
  EXPECT_EQ(allocator.stats().reuses, 1U);
  EXPECT_EQ(allocator.stats().peak_bytes, 5 * mib);
  EXPECT_EQ(source.acquisitions, 1);
}

TEST(Slabs, NeighbouringGapsJoin) {
  LimitedSource source;
  SlabAllocator allocator(source, 4 * mib);
  const std::vector<Reservation> ranges = fill(allocator, mib);
  allocator.free(ranges[0]);
  allocator.free(ranges[2]);
  EXPECT_FALSE(allocator.allocate(2 * mib));
  allocator.free(ranges[1]);
  EXPECT_EQ(allocator.allocate(3 * mib).value().data, ranges[0].data);
}

TEST(Slabs, EmptySlabsPayForALargerOne) {
  LimitedSource source;
  SlabAllocator allocator(source, 512 * mib);
  for (const Reservation& range : fill(allocator, 128 * mib)) allocator.free(range);
  ASSERT_EQ(source.acquisitions, 2);
  EXPECT_TRUE(allocator.allocate(400 * mib));
  EXPECT_EQ(source.acquisitions, 3) << "a range must not span two slabs";
  EXPECT_LE(source.held_bytes, 512 * mib);
}

TEST(Slabs, TrimReturnsOnlyEmptySlabs) {
  LimitedSource source;
  SlabAllocator allocator(source, 512 * mib);
  const std::vector<Reservation> ranges = fill(allocator, 128 * mib);
  for (const int i : {0, 1, 2}) allocator.free(ranges[i]);
  allocator.trim();
  EXPECT_EQ(source.held_bytes, 256 * mib);
  allocator.free(ranges[3]);
  allocator.trim();
  EXPECT_EQ(source.held_bytes, 0U);
  EXPECT_EQ(allocator.slab_bytes(), 0U);
}

TEST(Slabs, MemoryTakenByAnotherProcessIsARefusalAndNotAnError) {
  LimitedSource source;
  SlabAllocator allocator(source, gib);
  source.limit_bytes = 21 * mib;
  const std::vector<Reservation> ranges = fill(allocator, mib);
  EXPECT_EQ(ranges.size(), 21U);
  EXPECT_TRUE(allocator.starved());

  allocator.free(ranges[3]);  // as an eviction would
  EXPECT_EQ(fill(allocator, mib).size(), 1U);

  source.limit_bytes = gib;
  EXPECT_TRUE(allocator.allocate(mib));
  EXPECT_FALSE(allocator.starved());
}

TEST(Slabs, ABusyRangeGoesLastAndCarriesItsUsers) {
  LimitedSource source;
  CPUContext context(DeviceId{0});
  SlabAllocator allocator(source, 3 * mib);
  std::vector<Reservation> ranges = fill(allocator, mib);
  test::Gate gate(context.compute_stream(0));
  ranges[0].users.add(context.compute_stream(0).record());
  for (const Reservation& range : ranges) allocator.free(range);

  const Reservation idle = allocator.allocate(2 * mib).value();
  EXPECT_EQ(idle.data, ranges[1].data);
  EXPECT_TRUE(idle.users.happened());
  allocator.free(idle);

  // Joined with idle neighbours and cut again, it still makes its next user wait.
  const Reservation joined = allocator.allocate(3 * mib).value();
  EXPECT_FALSE(joined.users.happened());
  allocator.free(joined);
  for (const Reservation& part : fill(allocator, mib / 2)) {
    if (part.data < ranges[1].data) {
      EXPECT_FALSE(part.users.happened());
    }
  }
  gate.open();
  joined.users.synchronize();
}

TEST(Slabs, AnExactFitDoesNotWaitForItsNeighboursUsers) {
  LimitedSource source;
  CPUContext context(DeviceId{0});
  SlabAllocator allocator(source, 3 * mib);
  Reservation small = allocator.allocate(mib).value();
  Reservation large = allocator.allocate(2 * mib).value();
  test::Gate slow(context.compute_stream(0));
  test::Gate quick(context.compute_stream(1));
  small.users.add(context.compute_stream(0).record());
  large.users.add(context.compute_stream(1).record());
  allocator.free(small);
  allocator.free(large);

  const Reservation again = allocator.allocate(2 * mib).value();
  quick.open();
  large.users.synchronize();
  EXPECT_TRUE(again.users.happened());
  slow.open();
  small.users.synchronize();
}

TEST(Slabs, SmallRangesAreKeptForTheirSizeUntilTheirRoomIsNeeded) {
  LimitedSource source;
  SlabAllocator allocator(source, mib);
  allocator.free(allocator.allocate(4 * kib).value());
  const std::vector<Reservation> ranges = fill(allocator, kib);
  for (const int i : {8, 9, 10, 11, 12}) allocator.free(ranges[i]);
  EXPECT_EQ(allocator.used_bytes(), mib - 5 * kib);
  EXPECT_EQ(allocator.allocate(kib).value().data, ranges[12].data);
  EXPECT_EQ(allocator.allocate(4 * kib).value().data, ranges[8].data);

  for (const Reservation& range : ranges) allocator.free(range);
  allocator.trim();
  EXPECT_EQ(source.held_bytes, 0U);
}

TEST(Slabs, RandomUseNeverOverlapsOrLeaks) {
  LimitedSource source;
  SlabAllocator allocator(source, mib);
  std::mt19937_64 engine(1);
  std::vector<Reservation> live;
  for (int turn = 0; turn < 5000; ++turn) {
    const std::size_t size_bytes = engine() % (64 * kib);
    if (const auto range = allocator.allocate(size_bytes)) {
      ASSERT_GE(range->size_bytes, size_bytes);
      ASSERT_EQ(reinterpret_cast<std::uintptr_t>(range->data) % alignment_bytes, 0U);
      ASSERT_TRUE(std::ranges::all_of(live, [&](const Reservation& other) {
        return other.data + other.size_bytes <= range->data ||
               range->data + range->size_bytes <= other.data;
      }));
      live.push_back(*range);
    } else {
      std::swap(live[engine() % live.size()], live.back());
      allocator.free(live.back());
      live.pop_back();
    }
  }
  for (const Reservation& range : live) allocator.free(range);
  EXPECT_EQ(allocator.used_bytes(), 0U);
  EXPECT_TRUE(allocator.allocate(mib));
}

}  // namespace
}  // namespace spillway::device
