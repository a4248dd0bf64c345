// Ranks that do different things: parallel loops, and failures that the process survives.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/ranks/fixture.hpp"
#include "tests/support/shared_folder.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;
using testing::AllOf;
using testing::HasSubstr;

constexpr ParforOptions one_at_a_time{.partitioner = Partitioner::fixed, .workers = 1};
constexpr ParforOptions one_with_local_effects{
    .partitioner = Partitioner::fixed, .workers = 1, .rank_local = true};

/// A count that bodies on all ranks share: the length of a file. All ranks must make it together.
class Tally {
 public:
  void add() const { std::ofstream(path_, std::ios::app) << '.'; }

  /// False if it never gets there: the deadline only turns a hang into a failure.
  [[nodiscard]] bool reaches(std::uintmax_t count) const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (std::filesystem::file_size(path_) < count) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
  }

 private:
  SharedFolder folder_;
  std::filesystem::path path_ = folder_.save("tally", "");
};

/// A `parfor_map` in which every rank runs exactly one index, because each body waits for the rest.
template <class Body>
auto once_per_rank(Runtime& runtime, const Body& body,
                   const ParforOptions& options = one_at_a_time) {
  const Tally started;
  const auto together = [&](Index i) {
    started.add();
    EXPECT_TRUE(started.reaches(job_size()));
    return body(i);
  };
  return runtime.parfor_map(0, job_size(), together, options);
}

struct BodyError : std::runtime_error {
  explicit BodyError(Index i) : runtime_error("trouble at " + std::to_string(i)) {}
};

/// Expects a `Local` on the rank `culprit`, and elsewhere a `RemoteError` that names it.
template <class Local>
void expect_failure_on(int culprit, const std::string& cause, const std::function<void()>& action) {
  if (job_rank() == culprit) {
    EXPECT_THAT(failure_of<Local>(action), HasSubstr(cause));
  } else {
    EXPECT_THAT(failure_of<RemoteError>(action), AllOf(names_rank(culprit), HasSubstr(cause)));
  }
}

SPILLWAY_RANKS_SUITE(SpreadLoops);

TEST_P(SpreadLoops, ABlockedRankLeavesItsShareToTheOthers) {
  constexpr Index count = 120;
  constexpr Index most = count * 9 / 10;
  for (const int blocked : {0, last_rank()}) {
    const Tally done;
    const auto body = [&](Index /*i*/) {
      if (job_rank() == blocked && !HasFailure()) {
        EXPECT_TRUE(done.reaches(most));
      }
      done.add();
      return job_rank();
    };
    EXPECT_LE(std::ranges::count(rt().parfor_map(0, count, body, one_at_a_time), blocked),
              count - most);
  }
}

TEST_P(SpreadLoops, BodiesFetchOtherRanksBlocksOnce) {
  const Counting x = upload_counting(rt(), {1000, 7});
  const auto remote_blocks = std::ranges::count_if(
      locate(x.matrix), [](const BlockLocation& block) { return block.rank != job_rank(); });
  once_per_rank(rt(), [&](Index i) {
    for (int pass = 0; pass < 3; ++pass) EXPECT_TRUE(x.adds_up());
    EXPECT_TRUE(x.reads_back());
    return i;
  });
  EXPECT_EQ(settled_stats().remote_fetches, static_cast<std::uint64_t>(remote_blocks));
}

TEST_P(SpreadLoops, BodiesReadMoreThanTheirRankCanHold) {
  start({.device = 24, .host = 4, .disk = 16});
  const Counting x = panels(30 * job_size());
  once_per_rank(rt(), [&](Index i) {
    for (int pass = 0; pass < 2; ++pass) EXPECT_TRUE(x.adds_up());
    return i;
  });
  EXPECT_GT(settled_stats().bytes_from_disk, 0U);
}

TEST_P(SpreadLoops, NumbersReachEveryRank) {
  const auto results = once_per_rank(rt(), [](Index i) {
    return std::tuple{job_rank(), highest_index - i, std::pair{i % 2 == 0, 0.1F * i}, i / 3.0L};
  });
  std::vector<int> runners;
  for (Index i = 0; i < job_size(); ++i) {
    const auto& [runner, large, pair, third] = results.at(i);
    runners.push_back(runner);
    EXPECT_EQ(large, highest_index - i);
    EXPECT_EQ(pair, std::pair(i % 2 == 0, 0.1F * i));
    EXPECT_EQ(third, i / 3.0L);
  }
  EXPECT_EQ(std::ranges::count(runners, job_rank()), 1);
}

TEST_P(SpreadLoops, MatricesOfEveryKindReachEveryRank) {
  const HostMatrix host = numbered(70, 45);
  const Doubles x = upload(host);
  const Doubles pending = x + 1;
  const auto results = once_per_rank(rt(), [&](Index i) {
    const Doubles part = x.slice({i, 50 + 2 * i}) * 2;
    return std::tuple{
        part, part.t(),   upload<Index>(numbered(1, i + 1)), rt().zeros<float>(0, i), Doubles(),
        x,    pending.t()};
  });
  for (Index i = 0; i < job_size(); ++i) {
    const auto& [part, turned, uploaded, empty, unassigned, captured, recipe] = results.at(i);
    const HostMatrix wanted = reference::slice(host, {i, 50 + 2 * i}) * scalar(2);
    EXPECT_TRUE(identical(part, wanted));
    EXPECT_TRUE(identical(turned, reference::transpose(wanted)));
    EXPECT_TRUE(identical(uploaded, numbered(1, i + 1)));
    EXPECT_TRUE(identical(empty, HostMatrix(0, i)));
    EXPECT_THROW(unassigned.eval(), ArgumentError);
    EXPECT_TRUE(identical(captured, host));
    EXPECT_TRUE(identical(recipe, reference::transpose(host + scalar(1))));
    EXPECT_TRUE(matches(matmul(part, recipe),
                        reference::matmul(wanted, reference::transpose(host + scalar(1)))));
  }
}

TEST_P(SpreadLoops, ResultsFeedTheNextLoop) {
  const auto parts =
      once_per_rank(rt(), [&](Index i) { return upload(HostMatrix(130, 7, i + 1)); });
  const auto sums = once_per_rank(rt(), [&](Index /*i*/) { return sum(vstack(parts)).item(); });
  EXPECT_THAT(sums, testing::Each(130 * 7 * job_size() * (job_size() + 1) / 2));
}

TEST_P(SpreadLoops, ALoopWhoseResultsCouldReachNoOtherRankIsRefused) {
  std::vector<Index> runs(8);
  const auto body = [&](Index i) { ++runs.at(i); };
  const auto expect_refusal = [&] {
    EXPECT_THAT(failure_of<ArgumentError>([&] { rt().parfor(0, 8, body); }),
                AllOf(HasSubstr("parfor_map"), HasSubstr("Collector"), HasSubstr("rank_local")));
  };
  expect_refusal();
  {
    const Collector alive(rt().zeros<double>(1, 1));
    rt().parfor(0, 8, body);
  }
  expect_refusal();
  rt().parfor(0, 8, body, {.rank_local = true});
  for (const Index count : runs) EXPECT_EQ(job_total(count), 2U);
}

TEST_P(SpreadLoops, ACollectorOfAnEarlierLoopExcusesNoLoopThatGivesItNothing) {
  const Doubles one = upload(scalar(1));
  Collector used(one);
  rt().parfor(0, 8, [&](Index) { used.add(one); });
  const auto nothing = [](Index) {};
  const auto expect_refusal = [&] {
    EXPECT_THAT(failure_of<ArgumentError>([&] { rt().parfor(0, 8, nothing); }),
                AllOf(HasSubstr("parfor_map"), HasSubstr("set or add"), HasSubstr("rank_local")));
  };
  expect_refusal();
  rt().parfor(0, 8, [&](Index i) {
    if (i == 5) used.add(one);
  });
  EXPECT_EQ(used.result().item(), 10);
  rt().parfor(0, 8, [&](Index i) {
    if (i == 2) used.set(all, all, one);
  });
  rt().parfor(3, 3, nothing);
  rt().parfor(0, 8, nothing, {.rank_local = true});
  {
    const Collector dead(one);
  }
  expect_refusal();
  const Collector fresh(one);
  rt().parfor(0, 8, nothing);
  expect_refusal();
}

TEST_P(SpreadLoops, MovingFromACapturedMatrixIsAConflictOnEveryRank) {
  const std::vector<std::function<Doubles(Doubles&)>> moves{
      [](Doubles& x) { return std::move(x); }, [](Doubles& x) { return std::move(x) + 0; },
      [](Doubles& x) {
        Doubles taken;
        taken = std::move(x);
        return taken;
      }};
  for (const auto& take : moves) {
    Doubles captured = upload(scalar(5));
    const auto body = [&](Index i) {
      Doubles own = upload(scalar(5));
      return take(i == 1 ? captured : own).item();
    };
    EXPECT_THROW((void)rt().parfor_map(0, 4, body), ConflictError);
    EXPECT_EQ(captured.item(), 5);
    EXPECT_THAT(rt().parfor_map(2, 6, body), testing::Each(5));
    EXPECT_THAT(rt().parfor_map(0, 4, body, {.rank_local = true}), testing::Each(5));
  }
}

TEST_P(SpreadLoops, ChangingACapturedMatrixIsAConflictOnEveryRank) {
  const Doubles one = upload(scalar(1));
  const std::vector<std::function<void(Doubles&)>> changes{
      [&](Doubles& x) { x += one; }, [&](Doubles& x) { x = one; }, [&](Doubles& x) { x = one * 2; },
      [&](Doubles& x) { x.set(all, all, one); },
      [&](Doubles& x) { rt().parfor(0, 1, [&](Index) { x = one; }, {.rank_local = true}); }};
  Collector collector(one);
  for (const auto& change : changes) {
    Doubles captured = upload(scalar(5));
    const auto body = [&](Index i) {
      Doubles own = one;
      change(own);
      collector.add(own);
      if (i == 1) change(captured);
      return own;
    };
    EXPECT_THAT(failure_of<ConflictError>([&] { rt().parfor(0, 4, body); }),
                HasSubstr("rank_local"));
    EXPECT_THROW((void)rt().parfor_map(0, 4, body), ConflictError);
    EXPECT_EQ(captured.item(), 5);
    EXPECT_EQ(rt().parfor_map(2, 6, body).size(), 4U);
  }
  EXPECT_EQ(collector.result().item(), 1 + 4 * (2 + 1 + 2 + 1 + 1));
}

TEST_P(SpreadLoops, AMatrixLeftInAVariableStaysOnItsRank) {
  const Doubles x = upload(numbered(301, 7));
  Doubles local;
  Doubles needs_others;
  once_per_rank(
      rt(),
      [&](Index i) {
        local = upload(numbered(130, 7)) + job_rank();
        needs_others = x + 1;
        return i;
      },
      one_with_local_effects);
  if (job_rank() == last_rank()) {
    EXPECT_TRUE(matches(local, numbered(130, 7) + scalar(job_rank())));
    EXPECT_THROW((void)needs_others.to_vector(), ArgumentError);
  }
  expect_it_works();
}

TEST_P(SpreadLoops, ALoopMayStartWhileItsSpilledInputIsQueued) {
  constexpr Index rows = 32'000;
  start({.device = 256, .disk = 8192, .block_size = 16_KiB});
  for (const bool reads_cells : {false, true}) {
    // The ranks are still busy with this when they reach the loop.
    const Doubles earlier = sum(rt().random_normal<double>(200'000, 64, 7), per_row).eval();
    const Doubles x = (rt().arange<double>(rows) + upload(HostMatrix(1, 64))).eval();
    const auto first_row = [&](Index i) { return rows - (i + 1) * 224; };
    const auto results = rt().parfor_map(0, 16, [&](Index i) {
      const Index row = first_row(i);
      return reads_cells ? x.at(row, 0) : min(x.slice({row, row + 224})).item();
    });
    for (Index i = 0; i < 16; ++i) EXPECT_EQ(results.at(i), first_row(i));
  }
  EXPECT_GT(total(&Stats::bytes_to_disk), 0U);
}

TEST_P(SpreadLoops, ABodyMayReturnWhatItsRankKeptFromAnEarlierLoop) {
  const HostMatrix host = numbered(64, 8);
  const Doubles x = upload(host);
  Doubles kept;
  for (int loop = 0; loop < 3; ++loop) {
    const auto results = once_per_rank(
        rt(),
        [&](Index /*i*/) {
          if (loop == 0) kept = sum(x, per_col).eval();
          return kept;
        },
        one_with_local_effects);
    EXPECT_TRUE(matches(results.front() + results.back(), reference::sum(host + host, per_col)));
  }
}

TEST_P(SpreadLoops, WhatOneRanksBodyHoldsDoesNotChangeLaterPlans) {
  start({.device = 64});  // With tiny blocks, the plan is the same whoever holds what.
  const HostMatrix host = numbered(64, 8);
  const Doubles x = upload(host);
  Doubles pending = x * 2;
  const Doubles later = pending + 1;
  Doubles left_behind;
  once_per_rank(
      rt(),
      [&](Index i) {
        if (job_rank() == last_rank()) left_behind = pending * 3;
        return i;
      },
      one_with_local_effects);
  pending = {};
  EXPECT_TRUE(matches(sum(later), reference::sum(host + host + scalar(1))));
  expect_it_works();
}

SPILLWAY_RANKS_SUITE(RankFailures);

TEST_P(RankFailures, ABodysExceptionReachesEveryRank) {
  for (const int culprit : {0, last_rank()}) {
    expect_failure_on<BodyError>(culprit, "trouble at 77", [&] {
      once_per_rank(rt(), [&](Index i) { return job_rank() == culprit ? throw BodyError(77) : i; });
    });
    expect_it_works();
  }
}

TEST_P(RankFailures, TheBodyWithTheLowestIndexWins) {
  const auto all_throw = [&] { once_per_rank(rt(), [](Index i) -> Index { throw BodyError(i); }); };
  EXPECT_THAT(failure_of<std::runtime_error>(all_throw), HasSubstr("trouble at 0"));
  expect_it_works();
}

TEST_P(RankFailures, ASingularSystemInABodyIsANumericErrorEverywhere) {
  const auto results =
      once_per_rank(rt(), [&](Index i) { return solve(upload(scalar(i)), upload(scalar(12))); });
  EXPECT_THROW((void)results.at(0).item(), NumericError);
  EXPECT_THROW((void)sum(upload(numbered(301, 7)) * results.at(0)).item(), NumericError);
  EXPECT_EQ(results.at(1).item(), 12);
}

TEST_P(RankFailures, OneRankRunsOutOfMemory) {
  for (const int culprit : {0, last_rank()}) {
    start({.device = job_rank() == culprit ? 24U : 128U});
    const Counting earlier = panels(8);
    const Index blocks = 32 * job_size();
    expect_failure_on<OutOfMemory>(culprit, "SPILLWAY_DEVICE_MEMORY", [&] {
      const Doubles x = rt().random_uniform<double>(blocks * panel_rows, panel_cols, 1).eval();
      (void)sum(x).item();
    });
    expect_failure_on<OutOfMemory>(culprit, "SPILLWAY_DEVICE_MEMORY",
                                   [&] { (void)panels(blocks); });
    EXPECT_TRUE(earlier.adds_up());
    expect_it_works();
  }
}

TEST_P(RankFailures, OneRankCannotOpenAFile) {
  const ScratchFolder folder;
  if (job_rank() != last_rank()) std::ofstream(folder.path() / "table.csv") << "1,2\n3,4\n";
  EXPECT_THAT(failure_of<FileError>([&] { return rt().read<double>(folder.path() / "table.csv"); }),
              AllOf(HasSubstr("table.csv"), names_rank(last_rank())));
  expect_it_works();
}

TEST_P(RankFailures, OtherThreadsMayNotRead) {
  const Counting x = upload_counting(rt(), {301, 7});
  EXPECT_THROW(std::async(std::launch::async, [&] { return sum(x.matrix).item(); }).get(),
               ArgumentError);
  EXPECT_TRUE(x.adds_up());
}

TEST_P(RankFailures, ARankThatStraysEndsOnlyItsRuntime) {
  using Step = std::function<void(Runtime&, const Doubles&)>;
  const std::vector<Step> strays{[](Runtime&, const Doubles& x) { (void)max(x).item(); },
                                 [](Runtime&, const Doubles& x) { (void)sum(x + 2).item(); },
                                 [](Runtime& runtime, const Doubles&) { runtime.wait(); },
                                 [](Runtime& runtime, const Doubles&) {
                                   runtime.parfor(0, 4, [](Index) {}, {.rank_local = true});
                                 }};
  for (const Step& stray : strays) {
    Runtime runtime(options());
    const Doubles x = test::upload<double>(runtime, numbered(301, 7));
    const auto diverge = [&] {
      if (job_rank() == last_rank()) return stray(runtime, x);
      (void)sum(x + 1).item();
    };
    EXPECT_THAT(failure_of<RemoteError>(diverge), names_rank(last_rank()));
    EXPECT_THROW((void)sum(x).item(), RemoteError);
    EXPECT_THROW(runtime.parfor(0, 4, [](Index) { ADD_FAILURE() << "a body ran"; }), RemoteError);
  }
  expect_it_works();
}

TEST_P(RankFailures, DroppingAPartedRuntimesLastMatrixHarmsNoOtherRuntime) {
  expect_it_works();
  Doubles survivor;
  {
    Runtime other(options());
    const Doubles x = other.full<double>(4, 4, 1);
    once_per_rank(
        other,
        [&](Index i) {
          if (job_rank() == last_rank()) survivor = sum(x);
          return i;
        },
        one_with_local_effects);
  }
  // The other ranks have shut that runtime down, while the last still holds it.
  expect_it_works();
  survivor = {};
  expect_it_works();
}

}  // namespace
}  // namespace spillway::test
