#include "tests/support/job.hpp"

#include <fmt/format.h>
#include <unistd.h>

#if SPILLWAY_HAS_MPI
#include <mpi.h>
#endif

#include <cstdio>
#include <numeric>
#include <spillway/runtime.hpp>
#include <string>
#include <string_view>

#include "tests/support/environment.hpp"

namespace spillway::test {
namespace {

#if SPILLWAY_HAS_MPI
constexpr unsigned patience_after_failure_s = 60;
constexpr std::string_view failed_elsewhere = "on another rank";

/// Prints the failures of the ranks that are otherwise quiet. After a failure the ranks may take
/// different paths and wait for each other for ever, so it sets an alarm, which kills the process.
class FailureWatch : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    name_ = fmt::format("{}.{}", test.test_suite_name(), test.name());
  }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    alarm(patience_after_failure_s);
    if (job_rank() == 0 || std::string_view(result.message()).ends_with(failed_elsewhere)) return;
    fmt::print(stderr, "rank {} in {}: {}:{}: {}\n", job_rank(), name_,
               result.file_name() == nullptr ? "" : result.file_name(), result.line_number(),
               result.message());
  }

  std::string name_;
};

/// Has a communicator of its own, so that it never matches a `gather` that a failed rank left out.
class SharedVerdict : public testing::EmptyTestEventListener {
 public:
  SharedVerdict() { MPI_Comm_dup(MPI_COMM_WORLD, &ranks_); }

 private:
  void OnTestEnd(const testing::TestInfo& test) override {
    int failed = test.result()->Failed() ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, ranks_);
    if (failed != 0 && !test.result()->Failed()) ADD_FAILURE() << failed_elsewhere;
    alarm(0);
  }

  MPI_Comm ranks_ = MPI_COMM_NULL;
};
#endif

}  // namespace

int job_rank() {
  return std::stoi(variable("OMPI_COMM_WORLD_RANK").value_or(variable("PMI_RANK").value_or("0")));
}

int job_size() {
  return std::stoi(variable("OMPI_COMM_WORLD_SIZE").value_or(variable("PMI_SIZE").value_or("1")));
}

void join_job() {
#if SPILLWAY_HAS_MPI
  if (job_size() == 1) return;
  // Runtimes span the ranks only if one of them started MPI.
  const Runtime starts_mpi({.devices = "cpu", .stats = false, .transport = Transport::mpi});
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (job_rank() != 0) delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new FailureWatch);
  listeners.Append(new SharedVerdict);
#endif
}

std::vector<Index> gather(const std::vector<Index>& mine) {
#if SPILLWAY_HAS_MPI
  if (job_size() > 1) {
    const auto count = static_cast<int>(mine.size());
    std::vector<int> counts(job_size());
    MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::vector<int> starts(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    std::vector<Index> everyones(starts.back() + counts.back());
    MPI_Allgatherv(mine.data(), count, MPI_INT64_T, everyones.data(), counts.data(), starts.data(),
                   MPI_INT64_T, MPI_COMM_WORLD);
    return everyones;
  }
#endif
  return mine;
}

std::uint64_t job_total(std::uint64_t mine) {
  const std::vector<Index> parts = gather({static_cast<Index>(mine)});
  return std::reduce(parts.begin(), parts.end());
}

}  // namespace spillway::test
