// In a loop, a rank repeats its own part of any work that is not planned in shares. Other ranks
// cannot tell, and no bit changes.
#include <gmock/gmock.h>
#include <malloc.h>

#include <array>
#include <cmath>
#include <numeric>
#include <spillway/nn.hpp>
#include <spillway/spillway.hpp>

#include "tests/support/job.hpp"
#include "tests/support/links.hpp"

namespace spillway::test {
namespace {

using Cells = Matrix<double>;

constexpr Bytes tiny_block = 4_KiB;
constexpr Index rows_in_block = 64;  ///< Of eight columns.

/// Gives the next state of a loop.
using Advance = std::function<Cells(int step)>;
/// Makes a loop over about so many blocks.
using MakeLoop = Advance (*)(Runtime& runtime, Index blocks);

Cells noise(Runtime& runtime, Index rows, Index cols, std::uint64_t seed = 1) {
  return runtime.random_normal<double>(rows, cols, seed).eval();
}

/// Each row has an entry at each of those distances from the diagonal, counted round.
Cells diagonals(Runtime& runtime, Index rows, const std::vector<Index>& distances) {
  std::vector<Index> offsets{0};
  std::vector<Index> columns;
  std::vector<double> values;
  for (Index row = 0; row < rows; ++row) {
    for (const Index distance : distances) {
      columns.push_back((row + rows + distance) % rows);
      values.push_back(1.0 / static_cast<double>(3 + std::ssize(values) % 7));
    }
    offsets.push_back(std::ssize(columns));
  }
  return runtime.from_csr<double>(rows, rows, offsets, columns, values);
}

/// The state changes as `change` says.
template <class Change>
Advance loop_from(Cells first, const Change& change) {
  return [state = std::move(first), change](int step) mutable {
    return state = change(std::move(state), step).eval();
  };
}

template <Index Width>
Advance banded_products(Runtime& runtime, Index blocks) {
  const Index rows = 2 * rows_in_block * blocks;
  return loop_from(noise(runtime, rows, Width),
                   [band = diagonals(runtime, rows, {-1, 0, 1})](const Cells& p, int step) {
                     const Cells q = matmul(band, p / (step + 1));
                     return p + q / sum(q * q);
                   });
}

Advance training(Runtime& runtime, Index blocks) {
  const nn::Conv2d layer{.input = {1, 2, 4}, .filters = 2, .window = {2, 1}};
  return loop_from(noise(runtime, 2, 2), [layer, x = noise(runtime, rows_in_block * blocks, 8)](
                                             const Cells& filters, int step) {
    const Cells error = nn::conv2d(x, filters, layer) - step;
    return filters - nn::conv2d_backward_filter(error, x, layer) / x.rows() / 8;
  });
}

Advance running_sums(Runtime& runtime, Index blocks) {
  return loop_from(noise(runtime, rows_in_block * blocks, 8),
                   [](const Cells& x, int step) { return cumsum(x / (x.rows() + step), per_col); });
}

Advance reshapes(Runtime& runtime, Index blocks) {
  return loop_from(noise(runtime, rows_in_block * blocks, 8), [](const Cells& x, int step) {
    return reshape(reshape(x, 2 * x.rows(), 4) + step, x.rows(), 8);
  });
}

Advance cell_changes(Runtime& runtime, Index blocks) {
  return loop_from(noise(runtime, rows_in_block * blocks, 8), [&runtime](Cells x, int step) {
    x.set({x.rows() / 2, x.rows() / 2 + 1}, all, runtime.full<double>(1, 8, step));
    return x;
  });
}

Advance tiled_products(Runtime& runtime, Index blocks) {
  const Index side = 16 * static_cast<Index>(std::sqrt(blocks)) + 90;
  return loop_from(noise(runtime, side, side), [](const Cells& a, int step) {
    return tanh(matmul(a, a.t() * (step + 1)) / a.rows());
  });
}

Advance scattered_products(Runtime& runtime, Index blocks) {
  const Index rows = 2 * rows_in_block * blocks;
  return loop_from(noise(runtime, rows, 1),
                   [links = diagonals(runtime, rows, {1, rows / 5, rows / 2, -700})](
                       const Cells& rank, int step) { return matmul(links, rank) + step; });
}

Advance recurrences(Runtime& runtime, Index blocks) {
  const nn::Lstm layer{.steps = 2, .inputs = 2, .hidden = 2};
  const nn::LstmWeights<double> weights{noise(runtime, 8, 2, 2), noise(runtime, 8, 2, 3),
                                        noise(runtime, 1, 8, 4)};
  return loop_from(noise(runtime, rows_in_block * blocks, 4), [=](const Cells& x, int step) {
    const auto slopes = nn::lstm_backward(nn::lstm(x, weights, layer).output, x, weights, layer);
    return x + slopes.data * step + mean(slopes.weights.bias) / x.rows();
  });
}

Advance factorisations(Runtime& runtime, Index /*blocks*/) {
  return loop_from(noise(runtime, 100, 100), [&runtime](const Cells& a, int step) {
    return cholesky(matmul(a, a.t()) / a.rows() + (step + 1) * runtime.identity<double>(a.rows()));
  });
}

Advance sorts(Runtime& runtime, Index blocks) {
  return loop_from(noise(runtime, 8 * rows_in_block * blocks, 1),
                   [](const Cells& x, int step) { return sort(sin(x * (step + 9)), per_col); });
}

const std::vector<std::pair<const char*, MakeLoop>> loops_with_little_traffic{
    {"sparse x vector", banded_products<1>},
    {"sparse x dense", banded_products<4>},
    {"layers", training},
    {"recurrent layers", recurrences},
    {"scans", running_sums},
    {"reshapes", reshapes},
    {"sets", cell_changes}};

/// Of the last of some steps.
Stats stats_of_late_step(Runtime& runtime, const Advance& advance) {
  for (int step = 0; step < 6; ++step) {
    runtime.wait();
    runtime.reset_stats();
    advance(step);
  }
  runtime.wait();
  return runtime.stats();
}

Runtime pose_among(int rank, int ranks) {
  return pose_as_rank(rank, ranks, {.split = 1, .device_memory = 1_GiB, .block_size = tiny_block});
}

class Repetition : public LinksTest {
 protected:
  void SetUp() override {
    if (job_size() == 1) GTEST_SKIP() << "it needs several ranks";
    LinksTest::SetUp();
  }

  /// Against ranks that plan every step. Then all repeat, except the last rank in the last step.
  void expect_same_bits(const std::function<Advance()>& make, int split = 2) {
    constexpr int steps = 6;
    start({.device = 8192, .split = split, .block_size = tiny_block});
    std::vector<double> wanted;
    for (const bool repeats : {false, true}) {
      const Advance advance = make();
      for (int step = 0; step + 1 < steps; ++step) {
        if (!repeats) rt().release_cached_memory();
        advance(step);
      }
      if (!repeats || job_rank() == job_size() - 1) rt().release_cached_memory();
      const std::vector<double> got = advance(steps - 1).to_vector();
      if (!repeats) wanted = got;
      EXPECT_TRUE(got == wanted);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Api, Repetition, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(Repetition, LoopsKeepTheirBitsWhicheverRanksPlan) {
  auto loops = loops_with_little_traffic;
  loops.insert(loops.end(), {{"tiled products", tiled_products},
                             {"scattered products", scattered_products},
                             {"factorisations", factorisations},
                             {"sorts", sorts}});
  for (const auto& [name, make] : loops) {
    SCOPED_TRACE(name);
    expect_same_bits([&] { return make(rt(), 19); });
    EXPECT_LE(stats_of_late_step(rt(), make(rt(), 19)).tasks_planned_for_others, 4);
  }
}

TEST_P(Repetition, MatricesWithTheSameTilesMayReadOtherColumns) {
  constexpr Index rows = 2048;
  const auto swaps = [&](Index distance) {
    std::vector<Index> offsets(rows + 1);
    std::iota(offsets.begin(), offsets.end(), 0);
    std::vector<Index> columns(rows);
    for (Index row = 0; row < rows; ++row) columns[row] = row ^ distance;
    return rt().from_csr<double>(rows, rows, offsets, columns, std::vector(rows, 2.0));
  };
  expect_same_bits([&] {
    const std::array both{swaps(1), swaps(256)};
    return loop_from(noise(rt(), rows, 1),
                     [both](const Cells& x, int step) { return matmul(both.at(step / 4), x); });
  });
}

TEST_P(Repetition, OperandsMayComeToShareTheirBlocks) {
  constexpr Index side = 96;
  for (const bool shares_first : {false, true}) {
    expect_same_bits([&] {
      return loop_from(noise(rt(), side, side), [&, shares_first](const Cells& a, int step) {
        Cells b = (step < 4) == shares_first ? a : (a + 1).eval();
        b.set({0, 1}, {0, 1}, rt().full<double>(1, 1, step));
        return tanh(matmul(a, b.eval().t()) / side);
      });
    });
  }
}

// Each product sends blocks that the one before has sent as part of another value.
TEST_P(Repetition, SharedBlocksAreSentOnceAndReachLoopBodies) {
  constexpr Index side = 96;
  start({.device = 8192, .block_size = tiny_block});
  const Cells ones = rt().full<double>(side, side, 1).eval();
  Cells a = rt().full<double>(side, side, 2).eval();
  for (int step = 0; step < 7; ++step) {
    a.set({0, 1}, {0, 1}, rt().full<double>(1, 1, step));
    const std::uint64_t sent_bytes = bytes_sent_by([&] { matmul(a.eval(), ones).eval(); });
    if (step > 0) {
      EXPECT_LE(sent_bytes, job_size() * tiny_block.count);
    }
    EXPECT_EQ(matmul(a, ones).eval().at(0, side - 1), 2 * (side - 1) + step);
    if (step != 4) continue;
    for (const Cells& seen : rt().parfor_map(0, 4, [&](Index /*i*/) { return a; })) {
      EXPECT_EQ(sum(matmul(seen, a)).item(), sum(matmul(a, a)).item());
    }
  }
}

TEST_P(Repetition, AFailureInARepeatedStepReachesEveryRankAndNoLaterStep) {
  constexpr Index side = 100;
  start({.device = 8192, .block_size = tiny_block});
  for (int step = 0; step < 6; ++step) {
    Cells squares = rt().full<double>(side, 1, 4);
    squares.set({70, 71}, all, rt().full<double>(1, 1, step == 4 ? -4 : 4));
    const auto roots = [&] { return sum(cholesky(diag(squares).eval())).item(); };
    if (step == 4) {
      EXPECT_THROW(std::ignore = roots(), Error);
    } else {
      EXPECT_EQ(roots(), 2 * side);
    }
  }
}

TEST_P(Repetition, APosedSparseMatrixCostsWhatARealOneDoes) {
  for (const MakeLoop make : {MakeLoop{banded_products<1>}, scattered_products}) {
    start({.device = (1_GiB).count / tiny_block.count, .block_size = tiny_block});
    const Stats real = stats_of_late_step(rt(), make(rt(), 19));
    Runtime posing = pose_among(job_rank(), job_size());
    const Stats posed = stats_of_late_step(posing, make(posing, 19));
    EXPECT_EQ(posed.tasks, real.tasks);
    EXPECT_EQ(posed.bytes_written, real.bytes_written);
    EXPECT_EQ(posed.bytes_from_other_ranks, real.bytes_from_other_ranks);
  }
}

struct PosedCost {
  Stats step;
  std::size_t heap_bytes;  ///< That the loop holds, beyond its operands.
};

PosedCost cost_among(int rank, int ranks, MakeLoop make) {
  constexpr Index blocks_per_rank = 32;
  Runtime runtime = pose_among(rank, ranks);
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const Advance advance = make(runtime, blocks_per_rank * ranks);
  runtime.wait();
  const std::size_t before = heap_bytes();
  const Stats step = stats_of_late_step(runtime, advance);
  return {step, std::max(heap_bytes(), before) - before};
}

TEST(Posing, ARankOfManyRepeatsLittleMoreThanOneOfFew) {
  constexpr int many_ranks = 256;
  constexpr Bytes allocator_caches = 64_KiB;
  for (const auto& [name, make] : loops_with_little_traffic) {
    SCOPED_TRACE(name);
    // Among 8 or 32, the band's tiles happen to need half the tasks that they do among 16 or 256.
    const PosedCost few = cost_among(8, 16, make);
    const PosedCost many = cost_among(many_ranks / 2, many_ranks, make);
    EXPECT_GT(few.step.tasks, 0);
    EXPECT_LE(many.step.tasks, 2 * few.step.tasks);
    EXPECT_LE(many.step.tasks_planned_for_others, 4);
    EXPECT_LE(many.step.meetings, 2 * few.step.meetings);
    EXPECT_LE(many.heap_bytes, 2 * few.heap_bytes + allocator_caches.count);
  }
}

TEST(Posing, ASparseLoopHoldsNothingForOtherRanksTiles) {
  EXPECT_LE(cost_among(512, 1024, banded_products<1>).heap_bytes,
            2 * cost_among(4, 8, banded_products<1>).heap_bytes);
}

TEST(Posing, ARankPlansOnlyItsOwnCallsOfACallback) {
  constexpr int ranks = 256;
  constexpr Index blocks_per_rank = 4;
  Runtime runtime = pose_among(ranks / 2, ranks);
  const Cells x = noise(runtime, rows_in_block * blocks_per_rank * ranks, 8);
  const Whole weights(noise(runtime, 8, 8));
  const auto callback = [](BlockContext& /*context*/, auto /*out*/, auto... /*in*/) {};
  const Stats step = stats_of_late_step(runtime, [&](int /*step*/) {
    return map_blocks({.cols = 2}, callback, map_blocks(callback, x, x + 1), weights);
  });
  EXPECT_THAT(step.tasks,
              testing::AllOf(testing::Ge(2 * blocks_per_rank), testing::Le(4 * blocks_per_rank)));
  EXPECT_EQ(step.tasks_planned_for_others, 0);
}

TEST(Posing, ATiledProductIsPlannedInFullOnlyAtFirst) {
  Runtime runtime = pose_among(8, 16);
  const Advance advance = tiled_products(runtime, 100);
  advance(0);
  runtime.wait();
  EXPECT_GT(runtime.stats().tasks_planned_for_others, 8 * runtime.stats().tasks);
  const Stats late = stats_of_late_step(runtime, advance);
  EXPECT_GT(late.tasks, 0);
  EXPECT_EQ(late.tasks_planned_for_others, 0);
}

}  // namespace
}  // namespace spillway::test
