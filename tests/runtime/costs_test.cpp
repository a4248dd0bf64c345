// Small changes to large matrices, and small parts of them, cost what they touch.
#include <functional>
#include <vector>

#include "tests/support/cost.hpp"
#include "tests/support/pressure.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;

class Costs : public PressureTest {
 protected:
  static constexpr Index tall_blocks = 8;
  static constexpr Index tall_rows = tall_blocks * panel_rows;

  /// Sets each column of a matrix from the one before it, and calls `end_step` each time.
  void expect_cheap_columns(const std::function<void(const Doubles&, Index col)>& end_step) {
    constexpr Index copied_col = 20;
    // The last column set is `last`. Those after it are as they began.
    const auto after = [](Index last) {
      return tabulate(tall_rows, panel_cols, [&](Index row, Index col) -> Cell {
        return row * panel_cols + (col <= last ? -col : col);
      });
    };
    for (const int split : {1, 3}) {
      SCOPED_TRACE(testing::Message() << "split " << split);
      start({.device = 1024, .split = split});
      const Doubles original = panels(tall_blocks).matrix;
      Doubles m = original;
      Doubles midway;
      const Cost cost = cost_of(rt(), [&] {
        for (Index col = 1; col < panel_cols; ++col) {
          m.set(all, {col, col + 1}, m.slice(all, {col - 1, col}) - 1);
          end_step(m, col);
          if (col == copied_col) midway = m;
        }
        m.eval();
      });
      // Each of the two copies costs one matrix, and all the columns together make another.
      EXPECT_LE(cost.bytes_written, 6 * dense_bytes(m));
      EXPECT_LE(cost.tasks, 6U * tall_blocks * panel_cols);
      EXPECT_TRUE(matches(m, after(panel_cols - 1)));
      EXPECT_TRUE(matches(midway, after(copied_col)));
      EXPECT_TRUE(matches(original, after(0)));
    }
  }

  enum class Sets { disjoint, sliding, repeated, one_per_iteration };

  /// Sets `count` runs of rows in a target that has as many rows again.
  Cost cost_of_collecting(Sets sets, Index count, bool is_sparse) {
    constexpr Index cols = 12;
    const auto rows_for = [&](Index i) -> Range {
      if (sets == Sets::sliding) return {2 * i, 2 * i + 5};
      return sets == Sets::repeated ? Range{i / 2 * 4, i / 2 * 4 + 1} : Range{2 * i, 2 * i + 1};
    };
    HostMatrix wanted = random_sparse(2 * count + 4, cols, Seed{1}, 0.3L);
    Collector collector(is_sparse ? upload_sparse(rt(), wanted) : upload(wanted));
    const auto set = [&](Index i) {
      collector.set(rows_for(i), {1, cols}, rt().full<double>(1, cols - 1, i + 1));
    };
    const Cost cost = cost_of(rt(), [&] {
      if (sets == Sets::one_per_iteration) {
        rt().parfor(0, count, set);
      } else {
        rt().parfor(0, 1, [&](Index) {
          for (Index i = 0; i < count; ++i) set(i);
        });
      }
      collector.result().eval();
    });
    for (Index i = 0; i < count; ++i) reference::set(wanted, rows_for(i), {1, cols}, scalar(i + 1));
    EXPECT_EQ(collector.result().is_sparse(), is_sparse);
    EXPECT_TRUE(matches(collector.result(), wanted));
    return cost;
  }

  void expect_linear_collecting(bool is_sparse) {
    start({.device = 1U << 16U, .split = 2, .block_size = tiny_block_size});
    for (const Sets sets :
         {Sets::disjoint, Sets::sliding, Sets::repeated, Sets::one_per_iteration}) {
      SCOPED_TRACE(static_cast<int>(sets));
      const Cost few = cost_of_collecting(sets, 50, is_sparse);
      const Cost many = cost_of_collecting(sets, 200, is_sparse);
      EXPECT_LE(many.tasks, 6 * few.tasks);
      // Timing decides whether the target's blocks are updated in place or copied.
      constexpr std::uint64_t target_bytes = sizeof(double) * (2 * 200 + 4) * 12;
      EXPECT_LE(many.bytes_written, 6 * few.bytes_written + target_bytes);
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Api, Costs, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

TEST_P(Costs, SettingAColumnAtEachStep) {
  expect_cheap_columns([](const Doubles&, Index) {});
}

TEST_P(Costs, SettingAColumnAndEvaluatingAtEachStep) {
  expect_cheap_columns([](const Doubles& m, Index) { m.eval(); });
}

TEST_P(Costs, SettingAColumnAndReadingACellAtEachStep) {
  expect_cheap_columns([](const Doubles& m, Index col) { EXPECT_EQ(m.at(0, col), -col); });
}

TEST_P(Costs, SettingAndReducingAColumnAtEachStep) {
  expect_cheap_columns([](const Doubles& m, Index col) {
    EXPECT_EQ(min(m.slice(all, {col, col + 1})).item(), -col);
  });
}

TEST_P(Costs, ASliceOfASparseMatrixCostsItsOwnEntries) {
  constexpr Index rows = 1 << 15;
  constexpr Index cols = 256;
  constexpr Index per_line = 8;
  constexpr Index height = 64;
  constexpr std::uint64_t most_bytes = 128 * height * per_line;  // a fiftieth of the matrix
  const auto entries = [&](Index first, Index count) {
    Csr<double> csr{{0}, {}, {}};
    for (Index row = first; row < first + count; ++row) {
      for (Index k = 0; k < per_line; ++k) {
        csr.columns.push_back(32 * k + row % 31);
        csr.values.push_back(static_cast<double>(row + k + 1));
      }
      csr.offsets.push_back(std::ssize(csr.columns));
    }
    return csr;
  };
  start({.device = 64, .block_size = 4_MiB});
  const Doubles S = upload_csr(rt(), entries(0, rows), cols);
  EXPECT_EQ(min(S).item(), 0);
  for (const Index first : {Index{0}, Index{12'345}, rows / 2 - 10, rows - height}) {
    SCOPED_TRACE(first);
    reset_stats();
    const std::uint64_t held = settled_stats().peak_device_bytes;
    Doubles batch;
    const Cost cost = cost_of(rt(), [&] { batch = S.slice({first, first + height}).eval(); });
    EXPECT_LE(cost.bytes_written, most_bytes);
    EXPECT_LE(settled_stats().peak_device_bytes, held + most_bytes);
    EXPECT_TRUE(batch.is_sparse());
    EXPECT_TRUE(has_entries(batch, entries(first, height)));
  }
}

TEST_P(Costs, CollectingIntoADenseMatrixIsLinear) { expect_linear_collecting(false); }

TEST_P(Costs, CollectingIntoASparseMatrixIsLinear) { expect_linear_collecting(true); }

}  // namespace
}  // namespace spillway::test
