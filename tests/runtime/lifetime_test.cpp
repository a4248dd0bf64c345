// Matrices and runtimes across scopes, threads and the end of the process.
#include <cblas.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <latch>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/support/environment.hpp"
#include "tests/support/fixture.hpp"
#include "tests/support/scratch_folder.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;

SPILLWAY_SUITE(Lifetimes, all_configurations());

TEST_P(Lifetimes, MatricesOutliveTheirRuntime) {
  const HostMatrix host = random_integers(301, 7, Seed{1});
  Doubles started;
  Doubles described;
  {
    Runtime runtime(options());
    const Doubles x = test::upload<double>(runtime, host);
    started = (x + x).eval();
    described = matmul(x.t(), x);
  }
  EXPECT_TRUE(matches(started, host + host));
  EXPECT_TRUE(matches(described, reference::matmul(reference::transpose(host), host)));
  EXPECT_TRUE(matches(sum(started), reference::sum(host + host)));
}

TEST_P(Lifetimes, AMovedRuntimeKeepsItsMatrices) {
  Runtime first(options());
  const Doubles x = test::upload<double>(first, numbered(301, 7));
  Runtime second(std::move(first));
  rt() = std::move(second);
  EXPECT_TRUE(matches(x + upload(numbered(301, 7)), numbered(301, 7) * scalar(2)));
}

TEST_P(Lifetimes, DroppingStartedWorkHarmsNothing) {
  const HostMatrix host = random_integers(70, 45, Seed{2});
  const Doubles x = upload(host);
  for (int i = 0; i < 10; ++i) matmul(x.t(), upload(host)).eval();
  EXPECT_TRUE(matches(x + upload(host), host + host));
}

TEST_P(Lifetimes, ThreeThreadsMakeReadAndDestroyAMatrix) {
  const HostMatrix host = random_integers(70, 45, Seed{3});
  Doubles product;
  std::thread([&] {
    // The matrix is the last to hold the runtime's state, so the third thread shuts that down too.
    Runtime runtime(options());
    const Doubles x = test::upload<double>(runtime, host);
    product = matmul(x.t(), x);
  }).join();
  std::thread([&] {
    EXPECT_TRUE(matches(product, reference::matmul(reference::transpose(host), host)));
  }).join();
  std::thread([&] { product = Doubles(); }).join();
  EXPECT_TRUE(matches(upload(host), host));
}

TEST_P(Lifetimes, ThreadsRaceToReadAndExtendAPendingMatrix) {
  constexpr int readers = 4;
  const HostMatrix host = numbered(301, 7);
  for (int repeat = 0; repeat < 5; ++repeat) {
    const Doubles pending = upload(host) + 1;
    std::latch ready(readers);
    std::vector<std::jthread> threads;
    threads.reserve(readers);
    for (int i = 0; i < readers; ++i) {
      threads.emplace_back([&, i] {
        ready.arrive_and_wait();
        EXPECT_TRUE(matches(i % 2 == 0 ? pending : pending + 0, host + scalar(1)));
      });
    }
  }
}

TEST(BlasThreads, ComeBackWhenTheLastRuntimeDies) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  const int usual = openblas_get_num_threads();
  const Options cpu{.devices = "cpu"};
  openblas_set_num_threads(3);
  {
    std::optional<Runtime> first(cpu);
    const Doubles keeps_the_second = Runtime(cpu).identity<double>(2);
    first.reset();
    EXPECT_EQ(openblas_get_num_threads(), 1);
  }
  EXPECT_EQ(openblas_get_num_threads(), 3);
  {
    const Runtime runtime(cpu);
    openblas_set_num_threads(2);
  }
  EXPECT_EQ(openblas_get_num_threads(), 2);
  openblas_set_num_threads(usual);
}

SPILLWAY_SUITE(DeepGraphs, back_ends());

TEST_P(DeepGraphs, LongRunsOfRearrangementsKeepTheStackShallow) {
  constexpr Index steps = 20'000;
  Matrix<Index> x = upload<Index>(numbered(2, 2));
  for (Index step = 0; step < steps; ++step) x = x.t().slice(all, {0, 2});
  EXPECT_TRUE(matches(x, numbered(2, 2)));
  for (Index step = 0; step < steps / 4; ++step) {
    x.set({0, 1}, {0, 1}, rt().from_rows<Index>({{step}}));
  }
  EXPECT_TRUE(matches(x, table({{4999, 1}, {2, 3}})));
}

// Runs tests/programs/whole_process.cpp on this test's devices.
class WholeProcess : public ConfiguredTest {
 protected:
  testing::AssertionResult succeeds(std::vector<std::string> arguments) {
    const ScopedVariable devices("SPILLWAY_DEVICES", options().devices);
    const ScopedVariable split("SPILLWAY_SPLIT", "2");
    const ScopedVariable memory("SPILLWAY_DEVICE_MEMORY", "256M");
    const ScopedVariable block_size("SPILLWAY_BLOCK_SIZE", "64K");

    std::string program =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("spillway-test-process");
    std::vector<char*> argv{program.data()};
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);

    pid_t child = 0;
    int status = 0;
    if (posix_spawn(&child, program.c_str(), nullptr, nullptr, argv.data(), environ) != 0 ||
        waitpid(child, &status, 0) != child) {
      return testing::AssertionFailure() << "cannot run " << program;
    }
    if (WIFSIGNALED(status)) return testing::AssertionFailure() << "signal " << WTERMSIG(status);
    if (status != 0) return testing::AssertionFailure() << "status " << WEXITSTATUS(status);
    return testing::AssertionSuccess();
  }

  void check_pending_work(const char* ending) {
    for (const char* work : {"cellwise", "matmul", "solve"}) {
      EXPECT_TRUE(succeeds({ending, work})) << work;
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Api, WholeProcess, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(WholeProcess, MainReturnsWithWorkPendingInAGlobalMatrix) { check_pending_work("return"); }

TEST_P(WholeProcess, ExitIsCalledWithWorkPendingInAGlobalMatrix) { check_pending_work("exit"); }

TEST_P(WholeProcess, AGlobalRuntimeEndsWithWorkPending) {
  const ScopedVariable global("SPILLWAY_TEST_GLOBAL_RUNTIME", "1");
  check_pending_work("return");
}

// A child may inherit the lock of a sanitizer's allocator, and all that it leaves alone is a leak.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool sanitizer_forbids_forks = true;
#else
constexpr bool sanitizer_forbids_forks = false;
#endif

TEST_P(WholeProcess, AForkedChildGetsErrorsAndReturnsFromMain) {
  if (sanitizer_forbids_forks) GTEST_SKIP() << "needs a build without sanitizers";
  const ScratchFolder folder;
  const ScopedVariable trace("SPILLWAY_TRACE", (folder.path() / "trace.json").string());
  EXPECT_TRUE(succeeds({"fork", folder.path().string()}));
  EXPECT_TRUE(std::filesystem::remove(folder.path() / "trace.json"));
  const ScopedVariable global("SPILLWAY_TEST_GLOBAL_RUNTIME", "1");
  EXPECT_TRUE(succeeds({"fork", folder.path().string()}));
}

TEST_P(WholeProcess, AChildThatIsForkedInABodyEndsThere) {
  if (sanitizer_forbids_forks) GTEST_SKIP() << "needs a build without sanitizers";
  EXPECT_TRUE(succeeds({"fork-in-body"}));
}

TEST_P(WholeProcess, AKernelThatTrapsFailsEveryRead) {
  if (options().devices == "cpu") GTEST_SKIP() << "is about CUDA";
  EXPECT_TRUE(succeeds({"trap"}));
}

TEST_P(WholeProcess, AMillionUnreadStepsRunInConstantMemory) {
  // AddressSanitizer would hold on to what is freed, which looks like growth.
  const ScopedVariable sanitizer("ASAN_OPTIONS", "quarantine_size_mb=0");
  EXPECT_TRUE(succeeds({"long-loop"}));
}

}  // namespace
}  // namespace spillway::test
