// Contexts, with their streams and buffers, on both back ends.
#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <limits>
#include <spillway/errors.hpp>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "device/buffer.hpp"
#include "device/context_pool.hpp"
#include "device/cpu/cpu_context.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/gate.hpp"
#include "tests/support/gpu.hpp"

namespace spillway::device {
namespace {

using namespace std::chrono_literals;
using test::failure_of;
using testing::HasSubstr;
using Ints = std::vector<int>;

/// Two logical devices on one physical one.
class Contexts : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (on_gpu()) SPILLWAY_REQUIRE_GPU();
    pool_ = std::make_unique<ContextPool>(on_gpu() ? "cuda:0" : "cpu", 2);
  }

  static bool on_gpu() { return GetParam() == "cuda"; }
  ContextPool& pool() { return *pool_; }

 private:
  std::unique_ptr<ContextPool> pool_;
};

INSTANTIATE_TEST_SUITE_P(Device, Contexts, testing::Values("cpu", "cuda"),
                         [](const auto& test) { return test.param; });

Ints contents(const Buffer<int>& buffer) {
  Ints cells(buffer.size(), -1);
  buffer.copy_out(cells);
  return cells;
}

TEST_P(Contexts, DescribeTheirDevice) {
  ASSERT_EQ(pool().size(), 2U);
  EXPECT_EQ(pool().kind(), on_gpu() ? DeviceKind::cuda : DeviceKind::cpu);
  for (std::size_t i = 0; i < pool().size(); ++i) {
    const DeviceProperties& properties = pool()[i].properties();
    EXPECT_EQ(to_index(pool()[i].id()), i);
    EXPECT_EQ(properties.ordinal, 0);
    EXPECT_THAT(properties.name, testing::StartsWith(on_gpu() ? "cuda:0 (" : "cpu ("));
    EXPECT_GT(properties.processors, 0);
    EXPECT_GT(pool()[i].free_bytes(), 0U);
    EXPECT_EQ(properties.compute_capability >= 75, on_gpu());
  }
}

TEST_P(Contexts, EachHasAThreadOfItsOwn) {
  const auto thread_of = [&](std::size_t i) {
    return pool()[i].thread().call([] { return std::this_thread::get_id(); });
  };
  EXPECT_EQ(thread_of(0), thread_of(0));
  EXPECT_NE(thread_of(0), thread_of(1));
  EXPECT_NE(thread_of(0), std::this_thread::get_id());
  Worker& thread = pool()[0].thread();
  EXPECT_EQ(thread.call([&] { return thread_of(0); }), thread_of(0)) << "a nested call";
  EXPECT_THROW(thread.call([] { throw std::range_error("passed on"); }), std::range_error);
}

TEST_P(Contexts, AreReservedByOneUserAtATime) {
  const ContextPool::Lease first = pool().reserve();
  ContextPool::Lease second = pool().try_reserve();
  EXPECT_EQ(first.get(), &pool()[0]);
  EXPECT_EQ(second.get(), &pool()[1]);
  EXPECT_FALSE(pool().try_reserve());

  auto waiting = std::async(std::launch::async, [&] { return pool().reserve(); });
  EXPECT_EQ(waiting.wait_for(20ms), std::future_status::timeout);
  second.reset();
  EXPECT_EQ(waiting.get().get(), &pool()[1]);
  EXPECT_TRUE(pool().try_reserve());
}

TEST_P(Contexts, BuffersCopyInOutAndAcrossAtOffsets) {
  Buffer<int> here(pool()[0], 6, Fill::zeros);
  here.copy_in(Ints{1, 2, 3}, 2);
  EXPECT_EQ(contents(here), (Ints{0, 0, 1, 2, 3, 0}));
  Ints part(2);
  here.copy_out(part, 3);
  EXPECT_EQ(part, (Ints{2, 3}));

  Buffer<int> there(pool()[1], 4, Fill::zeros);
  there.copy_from(here, 2, 1, 2);
  EXPECT_EQ(contents(there), (Ints{0, 1, 2, 0}));
  const Buffer<int> moved = std::move(there);
  EXPECT_EQ(contents(moved), (Ints{0, 1, 2, 0}));
  EXPECT_EQ(contents(Buffer<int>(pool()[0], 0, Fill::zeros)), Ints{});
}

TEST_P(Contexts, BuffersCheckEverySize) {
  constexpr std::size_t most = std::numeric_limits<std::size_t>::max();
  EXPECT_THROW(Buffer<int>(pool()[0], most / 4 + 2), ArgumentError);
  EXPECT_THROW(Buffer<int>(pool()[0], most / 16), OutOfMemory);

  Buffer<int> buffer(pool()[0], 4, Fill::zeros);
  const Buffer<int> other(pool()[1], 8);
  Ints two{1, 2};
  EXPECT_THAT(failure_of<ShapeError>([&] { buffer.copy_in(two, 3); }), HasSubstr("copy_in"));
  EXPECT_THROW(buffer.copy_in(two, most), ShapeError);
  EXPECT_THROW(buffer.copy_out(two, 3), ShapeError);
  EXPECT_THROW(buffer.copy_from(other, 7, 0, 2), ShapeError);
  EXPECT_THROW(buffer.copy_from(other, 0, 3, 2), ShapeError);
  EXPECT_THROW(buffer.copy_from(other, 1, 1, most), ShapeError);
  EXPECT_EQ(contents(buffer), Ints(4));
}

TEST_P(Contexts, StreamsDoNotBlockAndEventsOrderThem) {
  constexpr std::size_t size = 1U << 20U;
  const Storage from(pool()[0].host_memory(), size);
  const Storage to(pool()[1].host_memory(), size);
  const Buffer<std::byte> on_device(pool()[0], size, Fill::zeros);
  std::fill_n(from.data(), size, std::byte{7});
  Stream& up = pool()[0].upload_stream();
  Stream& down = pool()[1].download_stream();

  test::Gate gate(up);
  up.copy(on_device.data(), from.data(), size);
  const Event uploaded = up.record();
  down.wait(uploaded);
  down.copy(to.data(), on_device.data(), size);
  const Event downloaded = down.record();
  std::this_thread::sleep_for(20ms);  // Time for a stream that did not wait to show it.
  EXPECT_FALSE(uploaded.happened());
  EXPECT_FALSE(downloaded.happened());

  gate.open();
  downloaded.synchronize();
  EXPECT_TRUE(downloaded.seen());
  EXPECT_TRUE(uploaded.happened());
  EXPECT_EQ(std::count(to.data(), to.data() + size, std::byte{7}), size);
}

TEST_P(Contexts, AnEventSetKeepsTheLatestOfEachStream) {
  Stream& stream = pool()[0].compute_stream(0);
  test::Gate first(stream);
  const Event early = stream.record();
  test::Gate second(stream);
  EventSet events;
  for (const Event& event : {stream.record(), early, Event{}}) events.add(event);
  EXPECT_EQ(std::ranges::distance(events), 1);
  first.open();
  early.synchronize();
  EXPECT_FALSE(events.happened());
  second.open();
  events.synchronize();
  EXPECT_TRUE(events.happened());
}

TEST_P(Contexts, TimedWorkAddsToItsTotal) {
  const Buffer<std::byte> buffer(pool()[0], 8 * mib);
  Stream& stream = pool()[0].compute_stream(1);
  Nanoseconds total{0};
  stream.timed({"zero"}, &total, [&] { stream.zero(buffer.data(), buffer.size()); });
  stream.synchronize();
  EXPECT_GT(total.load(), 0);
}

TEST(CpuStreams, AFailureIsRaisedAtEveryLaterWait) {
  CPUContext context(DeviceId{0});
  CpuStream stream(context);
  bool ran = false;
  stream.enqueue([] {});
  const Event before = stream.record();
  stream.enqueue([] { throw std::runtime_error("the cause"); });
  stream.enqueue([&] { ran = true; });
  EXPECT_THAT(failure_of<DeviceError>([&] { stream.synchronize(); }), HasSubstr("the cause"));
  EXPECT_THROW(std::ignore = stream.record().happened(), DeviceError);
  EXPECT_TRUE(before.happened());
  EXPECT_FALSE(ran);
}

TEST(ContextPools, RefuseWhatIsNotThere) {
  for (const char* devices : {"", "tpu", "cuda:", "cuda:0,0", "cuda:999"}) {
    EXPECT_THAT(failure_of<ArgumentError>([&] { const ContextPool pool(devices, 1); }),
                HasSubstr("auto, cpu, cuda"))
        << devices;
  }
  EXPECT_THROW(ContextPool("cpu", 0), ArgumentError);
  EXPECT_THROW(ContextPool("cpu", ContextPool::max_split + 1), ArgumentError);
  EXPECT_EQ(ContextPool("cpu", ContextPool::max_split).size(), 64U);
}

}  // namespace
}  // namespace spillway::device
