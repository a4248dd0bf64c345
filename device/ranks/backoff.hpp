#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace spillway::device {

/// Paces a loop that polls for another rank. A short wait stays awake. A long one frees the core,
/// and oversleeps by a small share of what it has already waited.
class Backoff {
 public:
  void pause() const {
    using namespace std::chrono_literals;
    const auto waited = std::chrono::steady_clock::now() - start_;
    if (waited < 500us) return std::this_thread::yield();
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 64, 1ms));
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace spillway::device
