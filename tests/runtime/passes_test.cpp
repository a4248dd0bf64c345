// Passes are replayed from recordings, and planned by each rank for itself. Neither changes a bit.
#include <gmock/gmock.h>
#include <malloc.h>

#include <spillway/spillway.hpp>

#include "tests/support/job.hpp"
#include "tests/support/links.hpp"

namespace spillway::test {
namespace {

using Cells = Matrix<double>;
/// Changes its second argument, and reads the first.
using LoopStep = std::function<void(const Cells& data, Cells& state, int step)>;

void descend(const Cells& x, Cells& w, int step) {
  w -= matmul(x.t(), sigmoid(matmul(x, w))) / (x.rows() + step);
}

void move_centres(const Cells& x, Cells& centres, int /*step*/) {
  const auto label =
      argmin(sum(centres * centres, per_row).t() - 2 * matmul(x, centres.t()), per_row);
  centres = sum_by_group(x, label, centres.rows()) / x.rows();
}

void smooth(const Cells& /*data*/, Cells& grid, int step) {
  const Index rows = grid.rows();
  const Index cols = grid.cols();
  const Range down{1, rows - 1};
  const Range across{1, cols - 1};
  grid.set(down, across,
           (grid.slice({0, rows - 2}, across) + grid.slice({2, rows}, across) +
            grid.slice(down, {0, cols - 2}) + grid.slice(down, {2, cols})) /
               (4 + step));
}

class Passes : public LinksTest {
 protected:
  static constexpr Bytes small_block = 4_KiB;
  static constexpr Index cols = 8;
  static constexpr Index block_rows = 64;

  void use_devices(int split) {
    start({.device = 4096, .split = split, .block_size = small_block});
  }
  Cells data(Index rows, Index width = cols) {
    return rt().random_normal<double>(rows, width, 1).eval();
  }

  /// Against one device that plans every step anew.
  void expect_same_bits(Extents of_data, Extents of_state, const LoopStep& change) {
    std::vector<double> wanted;
    for (const int split : {1, 3, 4}) {
      SCOPED_TRACE(testing::Message() << of_data.rows << " x " << of_data.cols << " on " << split);
      use_devices(split);
      const Cells x = data(of_data.rows, of_data.cols);
      Cells state = rt().random_uniform<double>(of_state.rows, of_state.cols, 2).eval();
      for (int step = 0; step < 5; ++step) {
        if (split == 1) rt().release_cached_memory();
        change(x, state, step);
        state.eval();
      }
      if (split == 1) wanted = state.to_vector();
      EXPECT_TRUE(state.to_vector() == wanted);
    }
  }

  /// Of a step, once the loop has got going.
  Stats stats_of(const std::function<void()>& step) {
    for (int i = 0; i < 3; ++i) step();
    reset_stats();
    step();
    return settled_stats();
  }
};
INSTANTIATE_TEST_SUITE_P(Api, Passes, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(Passes, ReductionsKeepTheirBitsHoweverTheirPartsFall) {
  for (const Index rows : {2 * block_rows, 13 * block_rows - 5, 150 * block_rows + 1}) {
    expect_same_bits({rows, cols}, {cols, 1}, descend);
    expect_same_bits({rows, cols}, {2, cols}, move_centres);
    expect_same_bits({rows, cols}, {4, cols}, move_centres);
    expect_same_bits({rows, cols}, {cols, cols}, [](const Cells& x, Cells& square, int) {
      square = matmul(x.t(), matmul(x, square)) / x.rows() + var(x, per_col) - max(x);
    });
  }
  expect_same_bits({128, 96}, {1, 1},
                   [](const Cells& x, Cells& total, int) { total = mean(x * x - total); });
}

TEST_P(Passes, StencilsKeepTheirBits) {
  // Panels, with a last one of one row and of two; and tiles, with and without a grid of devices.
  for (const Extents grid :
       {Extents{40 * block_rows, cols}, Extents{17 * block_rows + 1, cols},
        Extents{17 * block_rows + 2, cols}, Extents{192, 192}, Extents{110, 110}}) {
    expect_same_bits({1, 1}, grid, smooth);
    expect_same_bits({1, 1}, grid, [](const Cells& none, Cells& ring, int step) {
      const Index rows = ring.rows();
      const Cells last = ring.slice({rows - 2, rows - 1});
      ring.set({3, 4}, all, none);
      smooth(none, ring, step);
      ring.set({0, 1}, all, last);
    });
  }
}

TEST_P(Passes, OperandsMayBeCutOtherwiseOrShareBlocks) {
  constexpr Index rows = 50 * block_rows + 7;
  expect_same_bits({rows, cols}, {rows, 1},
                   [](const Cells& x, Cells& y, int) { y = y / 2 + sum(x * y) / rows; });
  expect_same_bits({rows, cols}, {rows, cols}, [](const Cells& x, Cells& state, int step) {
    Cells other = step % 2 == 0 ? x : state;
    other.set({0, 1}, {0, 1}, state.slice({5, 6}, {1, 2}));
    state = other.eval() * 0.5 + x;
  });
  expect_same_bits({rows, cols}, {rows - 1, cols}, [](const Cells& x, Cells& state, int step) {
    state += x.slice({step % 2, rows - 1 + step % 2});
  });
}

TEST_P(Passes, AWholeBlockMayBeAValueOfItsOwnForSomeSteps) {
  constexpr Index rows = 32 * block_rows;
  expect_same_bits({1, 1}, {rows, cols}, [](const Cells& /*none*/, Cells& x, int step) {
    x = (x * 0.9).eval();
    if (step < 3) {
      const Cells block = x.slice({rows / 2, rows / 2 + block_rows}).eval();
      EXPECT_GT(sum(x * block.slice({0, 1})).item(), 0);
    }
    x += sum((x.slice({0, rows - 1}) - x.slice({1, rows})).eval()).item() / rows / 1000;
  });
}

TEST_P(Passes, SmallValuesThatWereBroadcastDoNotPileUp) {
  constexpr Index blocks = 192;
  start({.device = 512, .block_size = small_block});
  const Cells x = data(blocks * job_size() * block_rows);
  const Cells y = data(8 * block_rows);
  const auto block_of = [&](Index i) { return x.slice({i * block_rows, (i + 1) * block_rows}); };
  const std::vector<Cells> made =
      rt().parfor_map(0, 64, [&](Index i) { return (block_of(i * job_size()) * 2).eval(); });
  const auto bytes_in_use = [&] {
    rt().release_cached_memory();
    reset_stats();
    return settled_stats().peak_device_bytes;
  };
  const std::uint64_t before = bytes_in_use();
  for (const Cells& small : made) std::ignore = sum(y * small.slice({0, 1})).item();
  for (Index i = 0; i < blocks * job_size(); ++i) {
    const Cells shared = block_of(i).eval();
    std::ignore = sum(y * shared.slice({0, 1})).item();
  }
  EXPECT_LE(bytes_in_use(), before + 20 * small_block.count);
}

TEST_P(Passes, SetsThatCoverMostCellsKeepTheRestAndTheirOrder) {
  use_devices(2);
  constexpr Index rows = 9 * block_rows + 1;
  for (int step = 0; step < 3; ++step) {
    Cells grid = upload_counting(rt(), {rows, cols}).matrix;
    grid.set({60, 70}, all, rt().full<double>(1, 1, -1));
    grid.set({1, rows - 1}, {1, cols}, rt().full<double>(rows - 2, cols - 1, -2 - step));
    grid.set({65, 130}, {0, 2}, rt().full<double>(1, 1, -9));
    EXPECT_TRUE(matches(grid, tabulate(rows, cols, [&](Index row, Index col) -> Cell {
                          if (row >= 65 && row < 130 && col < 2) return -9;
                          if (row >= 1 && row < rows - 1 && col >= 1) return -2 - step;
                          return row >= 60 && row < 70 ? -1 : row * cols + col;
                        })));
  }
}

TEST_P(Passes, AStepWithOneReductionOrOneHaloHasOneExchange) {
  if (job_size() == 1) GTEST_SKIP() << "it needs several ranks";
  use_devices(2);
  const Cells x = data(37 * block_rows);
  const Cells prior = upload_counting(rt(), {cols, 1}).matrix;
  Cells w = x.slice({0, 1}).t().eval();
  const Stats descent = stats_of([&] {
    descend(x, w, 0);
    w += prior / 1000;
    std::ignore = sum(w * w).item();
  });
  EXPECT_EQ(descent.exchanges, 1);
  EXPECT_EQ(descent.meetings, 3);  // The others are the read's and the wait's.
  Cells grid = x;
  const Stats stencil = stats_of([&] {
    smooth(x, grid, 0);
    grid.eval();
  });
  EXPECT_EQ(stencil.exchanges, 1);
  EXPECT_EQ(stencil.meetings, 2);
}

TEST_P(Passes, LargeResultsGoByTheLinksOwnCollectives) {
  start({.device = 256});
  constexpr Index wide = 80;
  const Counting x = upload_counting(rt(), {5000, wide});
  const Cells ones = rt().full<double>(5000, wide, 1).eval();
  const Cells square = x.matrix.slice({4000, 4000 + wide}).eval();
  reset_stats();
  for (int step = 0; step < 3; ++step) {
    const Cells product = matmul(ones.t(), matmul(ones, square).eval());
    EXPECT_TRUE(matches(product, tabulate(wide, wide, [](Index /*row*/, Index col) -> Cell {
                          return 2500 * wide * (8000 * wide + (wide - 1) * wide + 2 * col);
                        })));
  }
  const Stats stats = settled_stats();
  EXPECT_EQ(stats.exchanges > 0, job_size() > 1);
  if (job_size() > 1 && rt().transport() == Transport::nccl) {
    EXPECT_GE(stats.bytes_over_nccl, 3 * dense_bytes(square));
  }
}

/// What the middle one of some ranks holds and does for a few steps, with 64 blocks of its own.
struct Posed {
  std::uint64_t tasks, exchanges;
  std::size_t heap_bytes;
};

Posed pose(int ranks, Extents of_state, const LoopStep& change) {
  Runtime runtime =
      pose_as_rank(ranks / 2, ranks, {.split = 1, .device_memory = 1_GiB, .block_size = 4_KiB});
  const std::size_t before = mallinfo2().uordblks;
  const Cells x = runtime.random_normal<double>(Index{64} * 64 * ranks, 8, 1).eval();
  Cells state = of_state.rows == 0 ? x : runtime.zeros<double>(of_state.rows, of_state.cols).eval();
  for (int step = 0; step < 4; ++step) {
    runtime.wait();
    runtime.reset_stats();
    change(x, state, step);
    state.eval();
  }
  runtime.wait();
  return {runtime.stats().tasks, runtime.stats().exchanges, mallinfo2().uordblks - before};
}

TEST(Posing, ARankOfManyPlansAndHoldsLittleMoreThanOneOfFew) {
  for (const auto& [state, change] :
       {std::pair(Extents{8, 1}, &descend), {{2, 8}, &move_centres}, {{0, 0}, &smooth}}) {
    const Posed few = pose(8, state, change);
    const Posed many = pose(1024, state, change);
    EXPECT_GE(few.tasks, 64);
    EXPECT_LE(many.tasks, 2 * few.tasks);
    EXPECT_LE(many.heap_bytes, 2 * few.heap_bytes);
    EXPECT_EQ(few.exchanges, 1);
    EXPECT_EQ(many.exchanges, 1);
  }
}

TEST(Posing, RefusesWhatNeedsCellsOrOtherRanks) {
  EXPECT_THROW(std::ignore = pose_as_rank(0, 1), ArgumentError);
  EXPECT_THROW(std::ignore = pose_as_rank(4, 4), ArgumentError);
  Runtime runtime = pose_as_rank(1, 4);
  EXPECT_EQ(runtime.rank(), 1);
  EXPECT_EQ(runtime.ranks(), 4);
  const Cells x = runtime.random_normal<double>(100, 4, 1);
  EXPECT_THROW(std::ignore = filter_rows(x, x.slice(all, {0, 1}) > 0), ArgumentError);
  const ScratchFolder folder;
  EXPECT_THROW(write(folder.path() / "x.csv", x), ArgumentError);
  EXPECT_THROW(save(folder.path() / "x.spw", {{"x", x}}), ArgumentError);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_THROW(std::ignore = runtime.parfor_map(0, 8, [&](Index i) { return x * i; }),
               ArgumentError);
}

}  // namespace
}  // namespace spillway::test
