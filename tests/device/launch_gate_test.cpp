#include "device/launch_gate.hpp"

#include <gtest/gtest.h>

#include <atomic>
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

}  // namespace
}  // namespace spillway::device
