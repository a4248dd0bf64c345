#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;

std::vector<Index> indices(Index begin, Index end) {
  std::vector<Index> result(static_cast<std::size_t>(end - begin));
  std::iota(result.begin(), result.end(), begin);
  return result;
}

// The indices that bodies have reported, from any thread.
class Visits {
 public:
  void add(Index i) {
    const std::scoped_lock lock(mutex_);
    seen_.push_back(i);
    grown_.notify_all();
  }

  // False if the others never come: the deadline only turns a hang into a failure.
  bool wait_for(std::size_t count) {
    std::unique_lock lock(mutex_);
    return grown_.wait_for(lock, std::chrono::minutes(1), [&] { return seen_.size() >= count; });
  }

  // Those of every rank.
  std::vector<Index> sorted() {
    const std::scoped_lock lock(mutex_);
    std::vector<Index> everywhere = gather(seen_);
    std::ranges::sort(everywhere);
    return everywhere;
  }

 private:
  std::mutex mutex_;
  std::condition_variable grown_;
  std::vector<Index> seen_;
};

struct BodyError : std::runtime_error {
  explicit BodyError(Index i) : runtime_error("a body failed"), index(i) {}
  Index index;
};

SPILLWAY_SUITE(Loops, back_ends());

TEST_P(Loops, EachIndexRunsOnce) {
  for (const auto partitioner : {Partitioner::factoring, Partitioner::fixed, Partitioner::even}) {
    for (const int workers : {1, 3, 8}) {
      for (const Index task_size : {Index{1}, Index{7}, highest_index}) {
        for (const Index end : {-4, -2, 100}) {
          Visits visits;
          rt().parfor(-5, end, [&](Index i) { visits.add(i); },
                      {.partitioner = partitioner,
                       .task_size = task_size,
                       .workers = workers,
                       .rank_local = true});
          EXPECT_EQ(visits.sorted(), indices(-5, end))
              << "partitioner " << static_cast<int>(partitioner) << ", " << workers
              << " workers, task size " << task_size;
        }
      }
    }
  }
}

TEST_P(Loops, IndicesMayReachTheLimitsOfTheirType) {
  const auto same = [](Index i) { return i; };
  for (const Index begin : {lowest_index, highest_index - 9}) {
    EXPECT_EQ(rt().parfor_map(begin, begin + 9, same, {.task_size = 4}), indices(begin, begin + 9));
  }
}

TEST_P(Loops, AnEmptyRangeRunsNothing) {
  Visits visits;
  rt().parfor(4, 4, [&](Index i) { visits.add(i); }, {.rank_local = true});
  EXPECT_TRUE(visits.sorted().empty());
  EXPECT_TRUE(rt().parfor_map(4, 4, [](Index i) { return i; }).empty());
}

TEST_P(Loops, AbsurdRequestsAreRefused) {
  const auto body = [](Index i) { return i; };
  EXPECT_THROW((void)rt().parfor_map(0, all.end, body), ArgumentError);
  // NOLINTNEXTLINE(*EnumCastOutOfRange)
  EXPECT_THROW(rt().parfor(0, 4, body, {.partitioner = static_cast<Partitioner>(9)}),
               ArgumentError);
}

TEST_P(Loops, AsManyBodiesRunAtOnceAsThereAreWorkers) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  constexpr int workers = 5;
  Visits visits;
  std::atomic<int> in_flight = 0;
  const auto body = [&](Index i) {
    EXPECT_LE(++in_flight, workers);
    visits.add(i);
    EXPECT_TRUE(visits.wait_for(workers));
    --in_flight;
  };
  rt().parfor(0, 40, body, {.partitioner = Partitioner::fixed, .workers = workers});
}

TEST_P(Loops, SmallIterationsSpreadOverAllDevices) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  constexpr int split = 4;
  restart_with_split(split);
  Visits visits;
  const auto body = [&](Index i) {
    visits.add(i);
    EXPECT_TRUE(visits.wait_for(split));  // Otherwise one quick worker could take every index.
    const Matrix<Index> small = rt().from_rows<Index>({{i}});
    EXPECT_EQ((small + small).item(), 2 * i);
  };
  rt().parfor(0, 32, body, {.partitioner = Partitioner::fixed, .workers = split});
  rt().wait();
  EXPECT_GT(std::ranges::min(rt().stats().tasks_per_device), 0U);
}

TEST_P(Loops, NoBodyStartsAfterOneThrows) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  Visits visits;
  const auto body = [&](Index i) {
    visits.add(i);
    if (i == 10) throw BodyError(i);
  };
  EXPECT_THROW(rt().parfor(0, 100, body, {.workers = 1}), BodyError);
  EXPECT_EQ(visits.sorted(), indices(0, 11));
}

TEST_P(Loops, TheExceptionWithTheLowestIndexLeaves) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  constexpr int workers = 4;
  Visits visits;
  const auto body = [&](Index i) {
    visits.add(i);
    EXPECT_TRUE(visits.wait_for(workers));
    throw BodyError(i);
  };
  try {
    rt().parfor(0, 100, body, {.partitioner = Partitioner::even, .workers = workers});
    ADD_FAILURE() << "nothing was thrown";
  } catch (const BodyError& error) {
    EXPECT_EQ(std::ssize(visits.sorted()), workers);
    EXPECT_EQ(error.index, visits.sorted().front());
  }
  EXPECT_EQ(rt().parfor_map(0, 20, [](Index i) { return i; }), indices(0, 20));
}

TEST_P(Loops, ANestedLoopRunsInline) {
  Visits visits;
  const auto body = [&](Index outer) {
    const std::thread::id thread = std::this_thread::get_id();
    rt().parfor(0, 5, [&](Index inner) {
      EXPECT_EQ(std::this_thread::get_id(), thread);
      visits.add(outer * 5 + inner);
    });
  };
  rt().parfor(0, 6, body, {.rank_local = true});
  EXPECT_EQ(visits.sorted(), indices(0, 30));
}

TEST_P(Loops, SeveralThreadsMayRunLoopsAtOnce) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  Runtime& runtime = rt();
  const auto run_loops = [&] {
    for (int repeat = 0; repeat < 10; ++repeat) {
      EXPECT_EQ(runtime.parfor_map(0, 50, [](Index i) { return i; }), indices(0, 50));
    }
  };
  const std::jthread other(run_loops);
  run_loops();
}

TEST_P(Loops, BoolResultsDoNotShareWords) {
  const std::vector<bool> got = rt().parfor_map(0, 3000, [](Index i) { return i % 3 == 0; },
                                                {.partitioner = Partitioner::fixed, .workers = 4});
  std::vector<bool> wanted(3000);
  for (std::size_t i = 0; i < wanted.size(); i += 3) wanted[i] = true;
  EXPECT_EQ(got, wanted);
}

SPILLWAY_SUITE(LoopsOverMatrices, all_configurations());

TEST_P(LoopsOverMatrices, ResultsComeInIndexOrder) {
  const HostMatrix host = numbered(301, 7);
  const Doubles x = upload(host);
  const std::vector<Doubles> parts = rt().parfor_map(0, 7, [&](Index i) {
    const Doubles part = x.slice({43 * i, 43 * (i + 1)});
    return part + part;
  });
  EXPECT_TRUE(matches(vstack(parts), host + host));
}

TEST_P(LoopsOverMatrices, ResultsMayBeTuplesAndPairs) {
  const Matrix<Index> x = upload<Index>(numbered(301, 7));
  const auto results = rt().parfor_map(10, 16, [&](Index i) {
    return std::tuple{x + i, std::pair{x.at(i, 0), i % 2 == 0}, Doubles()};
  });
  ASSERT_EQ(results.size(), 6U);
  Index i = 10;
  for (const auto& result : results) {
    EXPECT_TRUE(matches(std::get<0>(result), numbered(301, 7) + scalar(static_cast<Cell>(i))));
    EXPECT_EQ(std::get<1>(result), std::pair(7 * i, i % 2 == 0));
    EXPECT_EQ(std::get<2>(result).rows(), 0);
    ++i;
  }
}

TEST_P(LoopsOverMatrices, BodiesShareMatricesThatAreStillPending) {
  const HostMatrix host = random_integers(301, 7, Seed{1});
  const HostMatrix wanted_gram = reference::matmul(reference::transpose(host), host);
  const HostMatrix wanted_chain = host - reference::sum(host, per_col);
  const Doubles x = upload(host);
  const Doubles gram = matmul(x.t(), x);
  const Doubles chain = x - sum(x, per_col);
  const auto body = [&](Index i) {
    const Cell factor = static_cast<Cell>(i);
    EXPECT_TRUE(matches(gram * i, wanted_gram * scalar(factor)));
    EXPECT_TRUE(matches(chain.slice({i, i + 200}), reference::slice(wanted_chain, {i, i + 200})));
    EXPECT_TRUE(matches(chain, wanted_chain));
  };
  rt().parfor(0, 12, body, {.workers = 4, .rank_local = true});
  EXPECT_TRUE(matches(chain, wanted_chain));
}

TEST_P(LoopsOverMatrices, IterationsOfALongLoopHaveTheBitsThatTheyHaveAlone) {
  constexpr Index count = 96;
  const Doubles x = rt().random_normal<double>(count * 12, 5, 1).eval();
  const auto fit = [&](Index i) {
    const Doubles part = x.slice({12 * i, 12 * (i + 1)});
    Doubles weights = solve(cholesky(matmul(part.t(), part)), sum(part, per_col).t()).eval();
    weights.set({i % 5, i % 5 + 1}, all, i % 20 == 0 ? max(part).item() : 1.0);
    return (weights * sum(x)).eval();
  };
  const auto total_of = [&](const ParforOptions& options, const auto& term) {
    Collector total(rt().zeros<double>(5, 1));
    rt().parfor(0, count, [&](Index i) { total.add(term(i)); }, options);
    return total.result().to_vector();
  };
  std::vector<Doubles> alone;
  for (const Index i : indices(0, count)) alone.push_back(fit(i));
  EXPECT_EQ(vstack(rt().parfor_map(0, count, fit, {.workers = 2})).to_vector(),
            vstack(alone).to_vector());
  EXPECT_EQ(total_of({.partitioner = Partitioner::fixed, .workers = 3}, fit),
            total_of({.workers = 16}, [&](Index i) { return alone[i]; }));
}

TEST_P(LoopsOverMatrices, ABodysCopyIsItsOwn) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  const Doubles shared = upload(numbered(70, 7));
  std::vector<Doubles> left_pending(8);
  rt().parfor(0, 8, [&](Index i) {
    Doubles mine = shared;
    mine.set({i, i + 1}, all, upload(scalar(-1)));
    left_pending[static_cast<std::size_t>(i)] = mine;
  });
  for (Index i = 0; i < 8; ++i) {
    HostMatrix wanted = numbered(70, 7);
    reference::set(wanted, {i, i + 1}, all, scalar(-1));
    EXPECT_TRUE(matches(left_pending[static_cast<std::size_t>(i)], wanted));
  }
  EXPECT_TRUE(matches(shared, numbered(70, 7)));
}

TEST_P(LoopsOverMatrices, AFailedValueIsThrownWhereItIsRead) {
  const Doubles twelve = upload(scalar(12));
  const auto divide = [&](Index i) { return solve(upload(scalar(static_cast<Cell>(i))), twelve); };
  const std::vector<Doubles> quotients = rt().parfor_map(0, 3, divide);
  EXPECT_THROW((void)quotients[0].item(), NumericError);
  EXPECT_EQ(quotients[1].item(), 12);
  EXPECT_EQ(quotients[2].item(), 6);
  const auto read_in_bodies = [&] {
    rt().parfor(0, 3, [&](Index i) { (void)divide(i).item(); }, {.rank_local = true});
  };
  if (job_rank() == 0) {  // It runs the first index.
    EXPECT_THROW(read_in_bodies(), NumericError);
  } else {
    EXPECT_THROW(read_in_bodies(), RemoteError);
  }
}

}  // namespace
}  // namespace spillway::test
