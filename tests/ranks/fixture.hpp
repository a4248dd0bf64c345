// For tests that need several ranks. Their names start with "Ranks/".
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"

namespace spillway::test {

/// Skips a test unless a launcher started several ranks.
class RanksTest : public PressureTest {
 protected:
  void SetUp() override {
    if (job_size() == 1) GTEST_SKIP() << "needs several ranks: start it with mpirun";
    PressureTest::SetUp();
  }

  /// A counter's sum over the ranks, once all started work is done.
  [[nodiscard]] std::uint64_t total(std::uint64_t Stats::* counter) {
    return job_total(settled_stats().*counter);
  }

  /// Whether the runtime can still exchange blocks and run loops.
  void expect_it_works() {
    const Counting x = upload_counting(rt(), {301, 7});
    EXPECT_TRUE(x.adds_up());
    EXPECT_THAT(rt().parfor_map(0, 3, [&](Index i) { return x.matrix.at(100 * i, 0); }),
                testing::ElementsAre(0, 700, 1400));
  }
};

[[nodiscard]] inline int last_rank() { return job_size() - 1; }

[[nodiscard]] inline auto names_rank(int rank) {
  return testing::HasSubstr("rank " + std::to_string(rank));
}

}  // namespace spillway::test

// NOLINTBEGIN(bugprone-macro-parentheses): `suite` is a type's name
/// Declares a `TEST_P` suite of `RanksTest`s that runs on both back ends.
#define SPILLWAY_RANKS_SUITE(suite)                                                          \
  using suite = ::spillway::test::RanksTest;                                                 \
  INSTANTIATE_TEST_SUITE_P(Ranks, suite, ::testing::ValuesIn(::spillway::test::back_ends()), \
                           ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
