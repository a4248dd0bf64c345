#include "device/launch_gate.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

namespace spillway::device {
namespace {

TEST(LaunchGate, NoPassOverlapsAPauseAndNeitherStarves) {
  std::atomic<int> inside{0};
  std::atomic<int> launches{0};
  std::vector<std::jthread> devices(3);
  for (std::jthread& device : devices) {
    device = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const LaunchPass pass;
        ++inside;
        std::this_thread::yield();
        const LaunchPass nested;
        ++launches;
        --inside;
      }
    });
  }
  for (int group = 0; group < 50; ++group) {
    for (const int seen = launches; launches == seen;) std::this_thread::yield();
    const LaunchPause pause;
    const int before = launches;
    std::this_thread::yield();
    EXPECT_EQ(inside, 0);
    EXPECT_EQ(launches, before);
    const LaunchPass on_the_cpu(DeviceKind::cpu);
  }
}

TEST(LaunchGate, AHolderMayWaitForAThreadThatNeedsAPassWhileAPauseWaits) {
  std::future<void> group;
  std::future<void> helper;
  const LaunchPass pass;
  group = std::async(std::launch::async, [] { const LaunchPause pause; });
  EXPECT_EQ(group.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  helper = std::async(std::launch::async, [] { const LaunchPass its_own; });
  EXPECT_EQ(helper.wait_for(std::chrono::seconds(20)), std::future_status::ready);
}

}  // namespace
}  // namespace spillway::device
