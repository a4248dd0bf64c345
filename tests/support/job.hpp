// The processes that mpirun started on the same tests. They talk over MPI itself, so that what a
// test learns of the other ranks neither relies on a runtime nor shows in its counters.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <spillway/types.hpp>
#include <vector>

namespace spillway::test {

/// What the launcher says; 0 and 1 without one.
[[nodiscard]] int job_rank();
[[nodiscard]] int job_size();

/// Under a launcher, makes the ranks finish each test together and fail it together. Only the first
/// reports progress. A rank that has failed ends the job if the others do not finish the test soon.
void join_job();

/// Every rank's values, in rank order. All ranks must call it.
[[nodiscard]] std::vector<Index> gather(const std::vector<Index>& mine);

/// The sum over the ranks. All ranks must call it.
[[nodiscard]] std::uint64_t job_total(std::uint64_t mine);

}  // namespace spillway::test

/// Skips a test on several ranks, because it is about one process's threads or counters.
#define SPILLWAY_REQUIRE_ONE_PROCESS()                                            \
  do {                                                                            \
    if (::spillway::test::job_size() > 1) GTEST_SKIP() << "is about one process"; \
  } while (false)
