// The tasks that a loop's workers keep back, to share launches.
#include <gmock/gmock.h>

#include <atomic>
#include <cstring>
#include <future>
#include <spillway/errors.hpp>

#include "device/cpu/cpu_context.hpp"
#include "device/sizes.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {
namespace {

/// Adds its argument to the first number of each input. If it judges, it refuses multiples of 5.
class Adder final : public device::Kernel {
 public:
  explicit Adder(bool judges) : judges_(judges) {}

  [[nodiscard]] std::string_view name() const override { return "adder"; }
  [[nodiscard]] std::size_t batch_limit() const override { return largest_verdict_batch; }
  [[nodiscard]] bool gives_verdict() const override { return judges_; }

  void check(std::int64_t verdict) const override {
    if (verdict % 5 == 0) throw NumericError{std::to_string(verdict)};
  }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    ++launches_;
    static_cast<device::CpuStream&>(stream).enqueue([batch = std::move(batch)] {
      for (const device::Launch& job : batch) {
        Index sum = job.arguments_as<Index>();
        for (const std::byte* input : job.inputs) sum += *reinterpret_cast<const Index*>(input);
        std::memcpy(job.outputs[0], &sum, sizeof sum);
        if (job.verdict != nullptr) *job.verdict = sum;
      }
    });
  }

  [[nodiscard]] Index launches() const { return launches_; }

 private:
  bool judges_;
  mutable std::atomic<Index> launches_{0};
};

class Bundles : public testing::TestWithParam<int> {
 protected:
  static constexpr std::size_t budget_bytes = 16 * device::mib;
  static constexpr Index count = 512;
  /// Of 32 iterations each, but for a worker's first and last on each device.
  static constexpr Index most_runs = count / 32 + 2;

  /// Queues a task. With a `shard`, it runs on that device and not on its iteration's.
  BlockPtr add(const std::shared_ptr<Adder>& kernel, Index number, std::vector<BlockPtr> inputs,
               std::optional<std::size_t> shard = {}, std::size_t size_bytes = sizeof(Index)) {
    const Scheduler::Planning planning(scheduler);
    BlockPtr result = scheduler.make_block(size_bytes, false);
    TaskList tasks(1);
    tasks.front().call = {kernel, std::make_shared<Index>(number)};
    tasks.front().inputs = std::move(inputs);
    tasks.front().outputs = {{result}};
    tasks.front().shard = shard;
    scheduler.submit(std::move(tasks));
    return result;
  }

  Index read(const BlockPtr& block) {
    Index number = 0;
    scheduler.read(*block, 0, sizeof number, [&](std::size_t /*offset*/, auto bytes) {
      std::memcpy(&number, bytes.data(), sizeof number);
    });
    return number;
  }

  void loop(const std::function<void(Index)>& body, Partitioner partitioner = Partitioner::even) {
    run_loop(0, count, body, {.partitioner = partitioner, .workers = 2}, scheduler);
  }

  device::ContextPool pool{"cpu", GetParam()};
  Scheduler scheduler{pool, {.device_bytes = budget_bytes}};
  std::shared_ptr<Adder> plain = std::make_shared<Adder>(false);
  std::shared_ptr<Adder> judge = std::make_shared<Adder>(true);
  std::vector<BlockPtr> results{count};
};

INSTANTIATE_TEST_SUITE_P(Devices, Bundles, testing::Values(1, 2));

TEST_P(Bundles, LikeTasksShareLaunchesAndTheirTemporariesTakeNoBlocks) {
  loop([&](Index i) { results[i] = add(plain, 1, {add(plain, i, {add(plain, i, {})})}); });
  for (Index i = 0; i < count; ++i) EXPECT_EQ(read(results[i]), 2 * i + 1);
  EXPECT_LE(plain->launches(), 3 * most_runs);
  std::size_t allocations = 0;
  for (const TierCounters& its : scheduler.counters().devices) {
    allocations += its.allocator.allocations;
  }
  EXPECT_LE(allocations, count + most_runs);
}

TEST_P(Bundles, IterationsThatCrossDevicesShareLaunchesOnEach) {
  loop([&](Index i) {
    const BlockPtr first = add(plain, i, {}, 0);
    results[i] = add(plain, 0, {first, add(plain, 1, {first}, 1)}, 0);
  });
  for (Index i = 0; i < count; ++i) EXPECT_EQ(read(results[i]), 2 * i + 1);
  EXPECT_LE(plain->launches(), 3 * most_runs);
}

TEST_P(Bundles, AVerdictReachesOnlyWhatFollowsFromIt) {
  std::vector<BlockPtr> others(count);
  loop([&](Index i) {
    others[i] = add(plain, i, {});
    results[i] = add(plain, 1, {add(judge, 0, {others[i]})});
  });
  for (Index i = 0; i < count; ++i) {
    EXPECT_EQ(read(others[i]), i);
    if (i % 5 != 0) {
      EXPECT_EQ(read(results[i]), i + 1);
    } else {
      EXPECT_THAT([&] { read(results[i]); },
                  testing::ThrowsMessage<NumericError>(testing::StrEq(std::to_string(i))));
    }
  }
  EXPECT_LE(judge->launches(), most_runs);
}

TEST_P(Bundles, BodiesMayUseAndReadWhatAnotherWorkerKeepsBack) {
  std::vector<std::promise<void>> made(count);
  const auto body = [&](Index i) {
    std::vector<BlockPtr> inputs;
    if (i > 0) {
      made[i - 1].get_future().wait();
      inputs.push_back(results[i - 1]);
    }
    if (i % 7 == 1) {
      EXPECT_EQ(read(inputs[0]), 2 * i);
    }
    results[i] = add(plain, 1, {add(plain, 1, inputs)});
    made[i].set_value();
  };
  loop(body, Partitioner::fixed);
  EXPECT_EQ(read(results.back()), 2 * count);
}

TEST_P(Bundles, WaitingIncludesWhatIsKeptBack) {
  loop([&](Index i) {
    if (i != 0) return;
    results[0] = add(plain, 1, {});
    scheduler.wait();
    EXPECT_EQ(plain->launches(), 1);
  });
}

TEST_P(Bundles, NothingIsRefusedMemoryThatAKeptTaskWouldFree) {
  constexpr std::size_t most_of_a_device = budget_bytes / 4 * 3;
  BlockPtr large = add(plain, 1, {}, 0, most_of_a_device);
  std::promise<void> kept;
  std::promise<void> taken;
  loop([&](Index i) {
    if (i == 0) {
      results[0] = add(plain, 1, {std::move(large)}, 0);
      kept.set_value();
      taken.get_future().wait();
    } else if (i == count / 2) {
      kept.get_future().wait();
      EXPECT_EQ(scheduler.outcome(*add(plain, 3, {}, 0, most_of_a_device)), nullptr);
      taken.set_value();
    }
  });
  EXPECT_EQ(read(results[0]), 2);
}

TEST_P(Bundles, ThoseBeforeABodyThatThrowsAreSent) {
  const auto body = [&](Index i) {
    results[i] = add(plain, i, {});
    if (i == 3) throw NumericError{"a body failed"};
  };
  EXPECT_THROW(run_loop(0, count, body, {.workers = 1}, scheduler), NumericError);
  EXPECT_EQ(results[3]->bundle, nullptr);
  EXPECT_EQ(read(results[3]), 3);
}

}  // namespace
}  // namespace spillway::scheduler
