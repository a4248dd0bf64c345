// What a piece of a program costs, in counts that do not depend on timing.
#pragma once

#include <cstdint>
#include <functional>
#include <spillway/runtime.hpp>

#include "tests/support/job.hpp"

namespace spillway::test {

/// Summed over the ranks.
struct Cost {
  std::uint64_t tasks, bytes_written, schedules_built, schedules_replayed;
};

/// Waits for earlier work and then for what `action` starts. It leaves the peaks as they are.
[[nodiscard]] inline Cost cost_of(Runtime& runtime, const std::function<void()>& action) {
  runtime.wait();
  const Stats before = runtime.stats();
  action();
  runtime.wait();
  const Stats after = runtime.stats();
  const auto growth = [&](std::uint64_t Stats::* counter) {
    return job_total(after.*counter - before.*counter);
  };
  return {growth(&Stats::tasks), growth(&Stats::bytes_written), growth(&Stats::schedules_built),
          growth(&Stats::schedules_replayed)};
}

/// Of a dense matrix's cells.
template <Element T>
[[nodiscard]] std::uint64_t dense_bytes(const Matrix<T>& matrix) {
  return static_cast<std::uint64_t>(matrix.rows() * matrix.cols()) * sizeof(T);
}

}  // namespace spillway::test
