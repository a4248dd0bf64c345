// Plain programs cost the memory and the work that their author would expect.
#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;

SPILLWAY_PRESSURE_SUITE(Footprint);

constexpr Index batch_panels = 4;
constexpr Index batch_cells = batch_panels * panel_rows * panel_cols;

TEST_P(Footprint, ALoopOverBatchesHoldsOnlyAFew) {
  start({.device = 32});
  Doubles total = rt().zeros<double>(1, 1);
  Doubles sums = rt().zeros<double>(100, 1);
  for (Index i = 0; i < 100; ++i) {
    const Doubles batch = panels(batch_panels).matrix;
    total += sum(batch);
    sums.set({i, i + 1}, all, sum(panels(batch_panels).matrix));
  }
  const double each = 0.5 * batch_cells * (batch_cells - 1);
  EXPECT_EQ(total.item(), 100 * each);
  EXPECT_EQ(sums.to_vector(), std::vector<double>(100, each));
}

TEST_P(Footprint, TemporariesOfSuccessiveStepsDoNotPileUp) {
  start({.device = 32});
  const Doubles x = rt().full<double>(batch_panels * panel_rows, panel_cols, 1).eval();
  Doubles total = rt().zeros<double>(1, 1);
  for (int i = 0; i < 16; ++i) total += sum(hstack({x, x * i}));
  EXPECT_EQ(total.item(), batch_cells * (16.0 + 120));
  EXPECT_LE(settled_stats().peak_device_bytes, 32 * panel_size.count);
}

TEST_P(Footprint, AValueIsReadWhenThereIsNoRoomToKeepIt) {
  start({.device = 32});
  const Doubles ones = rt().full<double>(12 * panel_rows, panel_cols, 1).eval();
  const Doubles twos = exp(log(ones)) + exp(log(ones * ones));
  const Counting ballast = panels(16);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(sum(twos).item(), 2.0 * 12 * panel_rows * panel_cols);
}

TEST_P(Footprint, AMistakenExtentIsRefusedAndHarmsNothing) {
  start({.device = 32});
  constexpr Index mistaken = Index{1} << 55;
  const Doubles small = rt().full<double>(4, 4, 1).eval();
  const Doubles tall = rt().full<double>(mistaken, 4, 2);
  const Doubles line = rt().full<double>(Index{1} << 29, 1, 2);
  const std::map<std::string, std::function<Doubles()>> operations{
      {"map", [&] { return tall + 1; }},
      {"sum", [&] { return sum(tall); }},
      {"cumsum", [&] { return cumsum(tall, per_col); }},
      {"sort", [&] { return sort(tall, per_col); }},
      {"stack", [&] { return vstack({tall, small}); }},
      {"reshape", [&] { return reshape(tall, 4, mistaken); }},
      {"tall product", [&] { return matmul(tall, small); }},
      {"long product", [&] { return matmul(tall.t(), tall); }},
      {"outer product", [&] { return matmul(line, line.t()); }},
      {"lstsq", [&] { return lstsq(tall, tall); }}};
  for (const auto& operation : operations) {
    EXPECT_THAT(failure_of<OutOfMemory>([&] { return operation.second().eval(); }),
                testing::ContainsRegex("at most 2.31|all tiers together hold"))
        << operation.first;
  }
  EXPECT_EQ(sum(small).item(), 16);
}

TEST_P(Footprint, ScatteredRoomIsGatheredWhenNoTierIsBelow) {
  start({.device = 16});
  std::vector<Counting> kept;
  {
    std::vector<Counting> small;
    small.reserve(500);
    for (int i = 0; i < 500; ++i) small.push_back(upload_counting(rt(), {16, 64}, i));
    for (int i = 0; i < 500; i += 4) kept.push_back(small[i]);
  }
  const Counting large = panels(10);
  EXPECT_TRUE(large.reads_back());
  for (const Counting& each : kept) ASSERT_TRUE(each.reads_back());
}

TEST_P(Footprint, AnIdlePeerIsFilledBeforeAnythingIsRefused) {
  start({.device = 2, .split = 2, .block_size = 1_MiB});
  std::vector<Counting> kept;
  kept.reserve(126);
  for (int i = 0; i < 126; ++i) kept.push_back(upload_counting(rt(), {64, 64}, i));
  for (const Counting& each : kept) ASSERT_TRUE(each.reads_back());
}

TEST_P(Footprint, ProductsReadAtSeveralOffsetsAreComputedOnce) {
  start({.device = 256});
  const Doubles half = (0.5 * rt().identity<double>(panel_cols)).eval();
  const auto tasks_for = [&](int steps) {
    Doubles x = rt().full<double>(8 * panel_rows, panel_cols, 3).eval();
    reset_stats();
    for (int i = 0; i < steps; ++i) {
      x = matmul(x.slice({0, x.rows() - 1}), half) + matmul(x.slice({1, x.rows()}), half);
    }
    EXPECT_EQ(mean(x).item(), 3);
    return settled_stats().tasks;
  };
  EXPECT_LE(tasks_for(10), 3 * tasks_for(5));
}

TEST_P(Footprint, BlocksMayDieWhileOtherThreadsLookForVictims) {
  start({.device = 1, .host = 64});
  const auto churn = [&](Index worker) {
    std::vector<Doubles> ring(160);
    const Doubles base = rt().full<double>(4, 64, 1).eval();
    for (std::size_t i = 0; i < 4000; ++i) ring[i % ring.size()] = (base + worker).eval();
    return sum(vstack(ring)).item() / (160 * 4 * 64);
  };
  EXPECT_EQ(rt().parfor_map(0, 4, churn, {.workers = 4}), (std::vector<double>{1, 2, 3, 4}));
  EXPECT_GT(settled_stats().evictions, 0U);
}

TEST_P(Footprint, AProductLeftByALoopIsNotRepeatedByTheNext) {
  start({.device = 64});
  const Doubles x = rt().full<double>(8 * panel_rows, panel_cols, 1).eval();
  std::vector<Doubles> grams(1);
  rt().parfor(0, 1, [&](Index i) { grams[i] = matmul(x.t(), x); });
  reset_stats();
  for (const double cell : rt().parfor_map(0, 20, [&](Index i) { return grams[0].at(i, 0); })) {
    EXPECT_EQ(cell, 8 * panel_rows);
  }
  EXPECT_EQ(settled_stats().tasks, 0U);
}

}  // namespace
}  // namespace spillway::test
