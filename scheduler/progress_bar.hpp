#pragma once

#include <chrono>
#include <thread>

#include "scheduler/loop.hpp"

namespace spillway::scheduler {

/// Draws a loop's progress on standard error while it lives, if it is wanted and that is a
/// terminal.
class ProgressBar {
 public:
  ProgressBar(bool wanted, const Dealer& dealer, Index total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

 private:
  void draw(Index done, const char* end) const;

  const Dealer* dealer_;
  Index total_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::jthread painter_;
};

}  // namespace spillway::scheduler
