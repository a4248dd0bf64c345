// The workload again and again on one runtime. SPILLWAY_TEST_SOAK_SECONDS says for how long.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/faults/process.hpp"
#include "tests/faults/workload.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/gpu.hpp"
#include "tests/support/job.hpp"
#include "tests/support/scratch_folder.hpp"

namespace spillway::test {
namespace {

using Clock = std::chrono::steady_clock;
using testing::IsEmpty;

class Soak : public testing::TestWithParam<std::string> {};

TEST_P(Soak, EndsWithFlatMemory) {
  const bool on_gpu = GetParam() == "cuda";
  if (on_gpu) SPILLWAY_REQUIRE_GPU();
  const std::chrono::duration<double> length(
      std::stod(variable("SPILLWAY_TEST_SOAK_SECONDS").value_or("3")));
  const Workload workload{on_gpu ? 128_KiB : 8_KiB};
  const ScratchFolder folder;
  Runtime runtime(workload.options(on_gpu ? "cuda:0" : "cpu", folder.path()));

  int rounds = 0;
  const auto run_for = [&](std::chrono::duration<double> time) {
    const auto end = Clock::now() + time;
    do {
      const Outcome outcome = workload.run(runtime, ++rounds);
      EXPECT_THAT(outcome.errors, IsEmpty());
      EXPECT_THAT(outcome.mistakes, IsEmpty());
    } while (job_total(Clock::now() > end || HasFailure() ? 1 : 0) == 0);
  };

  // Pools, slabs and the spill file reach their sizes in the first part.
  run_for(length / 3);
  const std::int64_t heap_before = heap_bytes();
  const std::int64_t resident_before = resident_bytes();
  const std::int64_t descriptors = open_descriptors();
  const int first = rounds;
  run_for(length * 2 / 3);

  EXPECT_GT(runtime.stats().bytes_from_disk, 0U);
  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_LT(heap_bytes() - heap_before, 1 << 20);
  fmt::print("rank {}: over {} rounds, the heap went from {} to {} KiB, and RAM from {} to {}\n",
             job_rank(), rounds - first, heap_before >> 10, heap_bytes() >> 10,
             resident_before >> 10, resident_bytes() >> 10);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // They keep what is freed.
  EXPECT_LT(resident_bytes() - resident_before, 16 << 20);
#endif
}

INSTANTIATE_TEST_SUITE_P(Faults, Soak, testing::Values("cpu", "cuda"),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace spillway::test
