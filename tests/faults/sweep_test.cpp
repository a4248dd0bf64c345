// Fails the first, second, ... call of one kind that the workload makes, until it makes no more.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <optional>
#include <ostream>
#include <spillway/errors.hpp>
#include <thread>

#include "device/worker.hpp"
#include "tests/faults/injection.hpp"
#include "tests/faults/process.hpp"
#include "tests/faults/workload.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/gpu.hpp"
#include "tests/support/job.hpp"
#include "tests/support/scratch_folder.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Sweep {
  std::string name;
  Fault fault;
  /// If all the calls would take longer, it takes an even sample of them.
  Seconds allowance;
  /// One runtime serves all the runs, which is quicker, but then makes no more allocations.
  bool shares_runtime = false;
};

std::ostream& operator<<(std::ostream& out, const Sweep& sweep) { return out << sweep.name; }

testing::AssertionResult is_empty(const std::vector<std::string>& messages) {
  if (messages.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::to_string(fmt::join(messages, "\n"));
}

/// On ranks only the last meets faults, and all take its word.
Index on_last_rank(Index mine) { return gather({mine}).back(); }
bool is_last_rank() { return job_rank() == job_size() - 1; }

class EachCall : public testing::TestWithParam<Sweep> {
 protected:
  void SetUp() override {
    if (on_gpu()) SPILLWAY_REQUIRE_GPU();
  }

  [[nodiscard]] static bool on_gpu() { return GetParam().name.starts_with("cuda"); }
  [[nodiscard]] std::int64_t runs_with_errors() const { return runs_with_errors_; }

  /// Returns the number of calls. The fault struck if that is at least `nth`, and `nth` is not 0.
  std::int64_t run_with_fault_at(std::int64_t nth) {
    const std::string title = fmt::format("{}, call {}", GetParam().name, nth);
    SCOPED_TRACE(title);
    const Watchdog watchdog(title, nth == 0 ? 60s : 10s);  // The first run may compile kernels.
    arm(GetParam().fault, is_last_rank() ? nth : 0);
    const Outcome outcome = start_and_run();
    const std::int64_t calls = on_last_rank(disarm());
    EXPECT_TRUE(is_empty(outcome.mistakes));
    if (nth == 0 || calls < nth) {
      EXPECT_TRUE(is_empty(outcome.errors));
    }
    if (job_total(outcome.errors.size()) > 0) {
      ++runs_with_errors_;
      if (runtime_ && !GetParam().shares_runtime) expect_recovery();
    }
    if (runtime_) expect_empty_budgets();
    if (!GetParam().shares_runtime) stop();
    return calls;
  }

  void expect_every_tier_used() const {
    EXPECT_GT(first_stats_->peak_host_bytes, 0U);
    EXPECT_GT(first_stats_->bytes_to_disk, 0U);
    EXPECT_GT(first_stats_->bytes_from_disk, 0U);
  }

  void stop() { runtime_.reset(); }

 private:
  Outcome start_and_run() {
    try {
      if (!runtime_)
        runtime_.emplace(workload_.options(on_gpu() ? "cuda:0" : "cpu", folder_.path()));
    } catch (const Error& error) {
      return {{error.what()}, {}};
    }
    Outcome outcome = workload_.run(*runtime_, ++salt_);
    if (!first_stats_) first_stats_ = runtime_->stats();
    return outcome;
  }

  /// A CPU stream stays failed. Every other fault is forgotten with the values that it spoiled.
  void expect_recovery() {
    SCOPED_TRACE("in the next run, without a fault");
    const Outcome outcome = workload_.run(*runtime_, ++salt_);
    EXPECT_TRUE(is_empty(outcome.mistakes));
    if (GetParam().fault.call != Call::cpu_work) {
      EXPECT_TRUE(is_empty(outcome.errors));
    }
  }

  void expect_empty_budgets() {
    Stats held{};
    const bool empty = eventually([&] {
      runtime_->reset_stats();  // The peaks start from what is in use.
      held = runtime_->stats();
      return held.peak_device_bytes + held.peak_host_bytes == 0;
    });
    EXPECT_TRUE(empty) << "no matrix is left, but " << held.peak_device_bytes
                       << " bytes are in use on a device and " << held.peak_host_bytes
                       << " on the host";
  }

  // Scratch on a GPU does not shrink with the blocks.
  Workload workload_{on_gpu() ? 128_KiB : 8_KiB};
  ScratchFolder folder_;
  std::optional<Runtime> runtime_;
  std::optional<Stats> first_stats_;
  std::int64_t runs_with_errors_ = 0;
  int salt_ = 0;
};

struct Holdings {
  std::int64_t allocations = held_allocations();
  std::int64_t descriptors = open_descriptors();
  std::int64_t threads = running_threads();

  void expect_no_more() const {
    EXPECT_EQ(held_allocations(), allocations);
    EXPECT_TRUE(eventually([&] { return open_descriptors() <= descriptors; }));
    EXPECT_TRUE(eventually([&] { return running_threads() <= threads; }));
  }
};

TEST(CountedThreads, AreTheLibrarysAndNotThoseThatTheyStart) {
  const std::int64_t before = running_threads();
  std::int64_t with_both = 0;
  {
    device::Worker worker{"spillway-parent"};
    worker.post([&] { std::jthread([&] { with_both = running_threads(); }).join(); });
  }
  EXPECT_EQ(with_both, before + 1);
  EXPECT_EQ(running_threads(), before);
}

TEST_P(EachCall, GivesTheRightAnswerOrATypedError) {
  const Sweep& sweep = GetParam();
  const std::int64_t calls = run_with_fault_at(0);
  stop();
  ASSERT_EQ(job_total(HasFailure() ? 1 : 0), 0U);
  expect_every_tier_used();
  const Holdings before;

  const bool thorough = variable("SPILLWAY_TEST_EVERY_FAULT").has_value();
  const Clock::time_point start = Clock::now();
  std::int64_t struck = 0;
  std::int64_t step = 1;
  // The count varies a little with the timing, so it takes a run to say that there are no more.
  for (std::int64_t nth = 1;; nth += step) {
    const bool met = run_with_fault_at(nth) >= nth;
    if (!sweep.shares_runtime) before.expect_no_more();
    ASSERT_EQ(job_total(HasFailure() ? 1 : 0), 0U) << "at call " << nth;
    if (!met && nth > calls) break;
    struck += met ? 1 : 0;
    const Seconds spent = Clock::now() - start;
    const double runs_left = std::max(1.0, (sweep.allowance / spent - 1) * (struck + 1));
    step = on_last_rank(
        thorough ? 1 : 1 + static_cast<Index>(std::max<Index>(calls - nth, 0) / runs_left));
  }
  stop();
  before.expect_no_more();

  EXPECT_GT(struck, 0);
  // A single refusal of memory may be absorbed. Nothing else can go unnoticed every time.
  const bool is_refusal = sweep.fault.call == Call::map_pages ||
                          sweep.fault.call == Call::gpu_malloc ||
                          sweep.fault.call == Call::disk_write;
  if (sweep.fault.lasting || !is_refusal) {
    EXPECT_GT(runs_with_errors(), 0);
  }
  if (job_rank() != 0) return;
  fmt::print("{}: {} faults over about {} calls; {} gave errors\n", sweep.name, struck, calls,
             runs_with_errors());
}

const std::vector<Sweep> sweeps{
    {"cpu_allocation", {Call::map_pages}, 30s},
    {"cpu_allocations", {Call::map_pages, true}, 30s},
    {"cpu_copy_or_kernel", {Call::cpu_work}, 30s},
    {"cpu_refused_copy", {Call::cpu_copy}, 30s, true},
    {"cpu_disk_write", {Call::disk_write}, 30s},
    {"cpu_disk_writes", {Call::disk_write, true}, 30s},
    {"cpu_disk_read", {Call::disk_read}, 30s},
    {"cpu_disk_damage", {Call::disk_damage}, 30s},
    {"cuda_allocation", {Call::gpu_malloc}, 500ms},
    {"cuda_allocations", {Call::gpu_malloc, true}, 500ms},
    {"cuda_pinning", {Call::gpu_pin}, 1500ms},
    {"cuda_disk_read", {Call::disk_read}, 500ms, true},
    {"cuda_copy", {Call::gpu_copy}, 3s, true},
    {"cuda_launch", {Call::gpu_launch}, 3s, true},
};

INSTANTIATE_TEST_SUITE_P(Faults, EachCall, testing::ValuesIn(sweeps),
                         testing::PrintToStringParamName());

#if SPILLWAY_HAS_MPI
// check_mpi.sh runs this, and checks how the job ends.
TEST(MpiFault, EndsTheJob) {
  const auto function = variable("SPILLWAY_TEST_MPI_FUNCTION");
  if (!function || job_size() == 1) GTEST_SKIP() << "is for check_mpi.sh";
  const ScratchFolder folder;
  const Workload workload{8_KiB};
  choose_mpi_function(function->c_str());
  arm({Call::mpi}, is_last_rank() ? std::stol(variable("SPILLWAY_TEST_MPI_CALL").value()) : 0);
  {
    Runtime runtime(workload.options("cpu", folder.path()));
    EXPECT_TRUE(is_empty(workload.run(runtime, 0).mistakes));
  }
  choose_mpi_function("");
  disarm();
}
#endif

}  // namespace
}  // namespace spillway::test
