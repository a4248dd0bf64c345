// For tests of what crosses the links between devices and ranks, and of how they share the work.
#pragma once

#include <algorithm>
#include <functional>

#include "tests/support/cost.hpp"
#include "tests/support/pressure.hpp"

namespace spillway::test {

class LinksTest : public PressureTest {
 protected:
  using Cells = Matrix<double>;

  static constexpr Bytes block_size = 128_KiB;

  void spread_over(int split) { start({.device = 1024, .split = split, .block_size = block_size}); }

  /// Between devices and between ranks.
  std::uint64_t bytes_sent_by(const std::function<void()>& action) {
    reset_stats();
    action();
    const Stats stats = settled_stats();
    return job_total(stats.bytes_between_devices + stats.bytes_to_other_ranks);
  }

  /// The tasks of this rank's busiest device, over the mean of all ranks' devices.
  double imbalance_of(const std::function<void()>& action) {
    reset_stats();
    action();
    const Stats stats = settled_stats();
    return static_cast<double>(std::ranges::max(stats.tasks_per_device) *
                               job_total(stats.tasks_per_device.size())) /
           static_cast<double>(job_total(stats.tasks));
  }
};

}  // namespace spillway::test
