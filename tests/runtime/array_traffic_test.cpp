// What sorts, quantiles and shuffles of many blocks send and load, and that they stay exact however
// their cells are spread.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <sstream>
#include <vector>

#include "tests/support/array_reference.hpp"
#include "tests/support/cost.hpp"
#include "tests/support/pressure.hpp"

namespace spillway::test {
namespace {

class ArrayTraffic : public PressureTest {
 protected:
  using Cells = Matrix<double>;

  /// Four devices in one process, and otherwise one on each rank.
  void spread(Bytes block_size = 256_KiB) {
    start({.device = 256, .split = job_size() == 1 ? 4 : 1, .block_size = block_size});
  }

  /// Of an action, over the size of a matrix.
  template <Element T>
  double share_sent(const Matrix<T>& matrix, const std::function<void()>& action) {
    const Stats stats = stats_of(action);
    return share_of(matrix, stats.bytes_between_devices + stats.bytes_to_other_ranks);
  }
  double passes_loaded(const Cells& matrix, const std::function<void()>& action) {
    return share_of(matrix, stats_of(action).bytes_to_device);
  }

 private:
  Stats stats_of(const std::function<void()>& action) {
    reset_stats();
    action();
    return settled_stats();
  }

  template <Element T>
  static double share_of(const Matrix<T>& matrix, std::uint64_t own_bytes) {
    return static_cast<double>(job_total(own_bytes)) / static_cast<double>(dense_bytes(matrix));
  }
};

INSTANTIATE_TEST_SUITE_P(Api, ArrayTraffic, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

enum class KeyMix : std::uint8_t { spread, skewed, equal, falling, special };
constexpr std::array key_mixes{KeyMix::spread, KeyMix::skewed, KeyMix::equal, KeyMix::falling,
                               KeyMix::special};

/// Only the last column can have NaN.
template <Real T>
HostMatrix keys_of(KeyMix mix, Extents extents) {
  const std::array<Cell, 8> specials{0, -0.0L, infinity, -infinity, 1, -1, 0x1p-140L, not_a_number};
  std::mt19937_64 bits(extents.rows);
  return tabulate(extents.rows, extents.cols, [&](Index row, Index col) -> Cell {
    const auto noise = static_cast<T>(static_cast<Cell>(bits()) * 0x1p-63L - 1);
    switch (mix) {
      case KeyMix::spread: return noise;
      case KeyMix::skewed:  // Nearly all differ in their last bits alone.
        return bits() % 16 == 0 ? noise * 0x1p60L : 1 + epsilon<T> * static_cast<Cell>(bits() % 5);
      case KeyMix::equal: return -7;
      case KeyMix::falling: return static_cast<Cell>(-row * extents.cols - col);
      default: return specials.at(bits() % (col + 1 == extents.cols ? 8 : 7));
    }
  });
}

template <Element T>
bool have_equal_bits(const Matrix<T>& a, const Matrix<T>& b) {
  const auto bits = [](T cell) { return std::bit_cast<std::array<char, sizeof(T)>>(cell); };
  return std::ranges::equal(a.to_vector(), b.to_vector(), {}, bits, bits);
}

/// Whether row i of `taken` is row `names[i]` of a matrix whose cells count up.
bool has_counting_rows(const Matrix<double>& taken, const std::vector<Index>& names) {
  std::vector<double> wanted;
  for (const Index name : names) {
    for (Index col = 0; col < taken.cols(); ++col) {
      wanted.push_back(static_cast<double>(name * taken.cols() + col));
    }
  }
  return taken.to_vector() == wanted;
}

TEST_P(ArrayTraffic, ASortSendsAtMostTwiceItsSize) {
  spread();
  // Runs to merge, with one column and with several; whole columns, many and few; and tiles.
  for (const Extents extents : {Extents{1 << 18, 1}, Extents{200'001, 1}, Extents{1 << 16, 3},
                                Extents{8192, 32}, Extents{8192, 3}, Extents{512, 512}}) {
    SCOPED_TRACE(testing::Message() << extents.rows << " x " << extents.cols);
    const Cells x = rt().random_uniform<double>(extents.rows, extents.cols, 1).eval();
    const Matrix<float> narrow = x.cast<float>().eval();
    EXPECT_LE(share_sent(x, [&] { sort(x).eval(); }), 2);
    EXPECT_LE(share_sent(narrow, [&] { sort(narrow).eval(); }), 2);
    // A position travels with each key, and is half as wide.
    EXPECT_LE(share_sent(x, [&] { argsort(x).eval(); }), 2.5);
  }
}

TEST_P(ArrayTraffic, RowsAreSortedWhereTheyLive) {
  spread();
  const Cells x = rt().random_uniform<double>(8192, 32, 1).eval();
  EXPECT_EQ(share_sent(x, [&] { sort(x, per_row).eval(); }), 0);
}

TEST_P(ArrayTraffic, MergesOfManyRunsSuitAnyKeys) {
  // With these blocks: one round of merges, several, and several with hands that are dealt again.
  for (const std::uint64_t device : {4096, 32}) {
    start({.device = device, .host = 4096, .split = 2, .block_size = tiny_block_size});
    for (const Extents extents : {Extents{2050, 1}, Extents{3001, 2}, Extents{20'011, 1}}) {
      for (const KeyMix mix : key_mixes) {
        if (extents.rows > 20'000 && mix != KeyMix::skewed) continue;
        SCOPED_TRACE(testing::Message() << extents.rows << " of mix " << static_cast<int>(mix));
        const HostMatrix whole = keys_of<double>(mix, extents);
        const HostMatrix host = reference::slice(whole, {5, extents.rows}, {0, extents.cols});
        const Cells x = upload(whole).slice({5, extents.rows});
        EXPECT_TRUE(identical(sort(x), reference::sort(host, per_col)));
        EXPECT_TRUE(matches(argsort(x), reference::argsort(host, per_col)));
      }
    }
  }
}

TEST_P(ArrayTraffic, AMedianSendsAtMostAQuarter) {
  spread();
  for (const Extents extents : {Extents{1 << 18, 1}, Extents{1 << 16, 4}}) {
    const Cells x = rt().random_uniform<double>(extents.rows, extents.cols, 1).eval();
    const Matrix<float> narrow = x.cast<float>().eval();
    for (const Axis axis : {per_col, Axis::whole}) {
      EXPECT_LE(share_sent(x, [&] { quantile(x, 0.5, axis).eval(); }), 0.25);
      EXPECT_LE(share_sent(narrow, [&] { quantile(narrow, 0.5, axis).eval(); }), 0.25);
    }
  }
}

/// So many shares are found by a sort.
template <Real T>
void expect_selection_to_match_a_sort(Runtime& runtime, const HostMatrix& host) {
  const std::vector<double> few{0.5, 0, 0.3, 0.999, 0.5};
  std::vector<double> many = few;
  for (int i = 0; i < 40; ++i) many.push_back(i / 41.0);
  const Matrix<T> x = upload<T>(runtime, host);
  const Matrix<T> selected = quantiles(x, few);
  EXPECT_TRUE(have_equal_bits(selected, quantiles(x, many).slice({0, std::ssize(few)})));
  EXPECT_TRUE(have_equal_bits(selected, quantiles(x.t(), few, per_row).t()));

  // The middle of an odd number of cells needs no arithmetic.
  for (const Axis axis : {per_col, Axis::whole}) {
    const HostMatrix sorted = reference::sort(
        axis == per_col ? host : reference::reshape(host, host.rows() * host.cols(), 1), per_col);
    EXPECT_TRUE(identical(quantile(x, 0.5, axis), tabulate(1, sorted.cols(), [&](Index, Index col) {
                            const Cell last = sorted(sorted.rows() - 1, col);
                            return std::isnan(last) ? last : sorted(sorted.rows() / 2, col);
                          })));
  }
}

TEST_P(ArrayTraffic, SelectionGivesTheCellsOfASort) {
  for (const int split : {1, 3}) {
    start({.device = 256, .split = split});
    for (const KeyMix mix : key_mixes) {
      SCOPED_TRACE(static_cast<int>(mix));
      if (split == 1) {
        expect_selection_to_match_a_sort<double>(rt(), keys_of<double>(mix, {33'001, 3}));
      } else {
        expect_selection_to_match_a_sort<float>(rt(), keys_of<float>(mix, {66'001, 1}));
      }
    }
  }
}

TEST_P(ArrayTraffic, AShuffleSendsAtMostOneAndAHalfTimesItsSize) {
  spread();
  for (const Extents extents : {Extents{1 << 18, 1}, Extents{4096, 64}, Extents{50'001, 3},
                                Extents{1 << 15, 32}, Extents{2048, 512}}) {
    SCOPED_TRACE(testing::Message() << extents.rows << " x " << extents.cols);
    const Cells x = upload_counting(rt(), extents).matrix;
    const Matrix<Index> order = rt().permutation(extents.rows, 2).eval();
    Cells shuffled;
    EXPECT_LE(share_sent(x, [&] { shuffled = take_rows(x, order); }), 1.5);
    EXPECT_TRUE(has_counting_rows(shuffled, order.to_vector()));
  }
}

TEST_P(ArrayTraffic, TakesThroughSeveralLevelsSuitAnyPositions) {
  start({.device = 64, .host = 4096, .split = 2, .block_size = tiny_block_size});
  const Index count = 1100;
  const std::array<std::function<Index(Index, Index)>, 4> patterns{
      [](Index i, Index rows) { return i * 7919 % rows; },
      [](Index /*i*/, Index rows) { return rows - 1; },
      [](Index i, Index rows) { return i % 9 == 0 ? i * 31 % rows : i % 3; },
      [](Index i, Index rows) { return rows - 1 - i / 2 % rows; }};
  for (const Extents extents : {Extents{9001, 3}, Extents{150, 45}}) {
    const Range down{7, extents.rows};
    const Range across{1, extents.cols};
    const HostMatrix whole = numbered(extents.rows, extents.cols);
    const HostMatrix lines = reference::transpose(reference::slice(whole, down, across));
    const Cells x = upload(whole).slice(down, across);
    const Matrix<float> turned = upload<float>(lines);
    for (const auto& pattern : patterns) {
      const HostMatrix names = tabulate(
          count, 1, [&](Index i, Index) { return static_cast<Cell>(pattern(i, x.rows())); });
      const HostMatrix wanted = reference::take_cols(lines, names);
      const Matrix<Index> column = upload<Index>(names);
      EXPECT_TRUE(matches(take_rows(x, column).t(), wanted));
      EXPECT_TRUE(matches(take_cols(turned * 1, column), wanted));
    }
  }
}

TEST_P(ArrayTraffic, ABatchOfAPermutationIsTakenByOneTask) {
  if (job_size() > 1) GTEST_SKIP() << "is about one device";
  start({.device = 1024, .block_size = 64_KiB});
  // Two bands, with a short last one; a few; and as many as a task takes, with a short first one.
  for (const Range rows : {Range{0, 2100}, Range{0, 7001}, Range{1001, 131'072}}) {
    const Cells x = upload_counting(rt(), {131'072, 3}).matrix.slice(rows);
    const Matrix<Index> order = rt().permutation(x.rows(), 2).eval();
    for (const Index count : {71, 1001}) {
      Cells batch;
      const Cost cost = cost_of(rt(), [&] { batch = take_rows(x, order.slice({5, 5 + count})); });
      // The second batch has eight blocks, and the positions for one may lie in two.
      EXPECT_LE(cost.tasks, count == 71 ? 1 : 9) << count << " of " << x.rows();
      std::vector<Index> names = order.slice({5, 5 + count}).to_vector();
      for (Index& name : names) name += rows.begin;
      EXPECT_TRUE(has_counting_rows(batch, names));
    }
    EXPECT_THROW((void)take_rows(x.slice({0, 9}), order.slice({5, 50})), ArgumentError);
  }
}

TEST_P(ArrayTraffic, SumsOfManyGroupsKeepTheirBitsOnAnyDevicesAndBudget) {
  for (const Index count : {300, 5000}) {  // By tables, and by sending rows to their groups.
    const auto sums_on = [&](std::uint64_t device, int split) {
      start({.device = device, .host = 4096, .split = split, .block_size = 16_KiB});
      const Cells x = rt().random_normal<double>(20'011, 4, 1).eval().slice({7, 20'011}, {1, 4});
      const Matrix<Index> groups = rt().random_integers(x.rows(), 1, 0, count / 2, 2);
      return sum_by_group(x, groups, count).to_vector();
    };
    const std::vector<double> on_one = sums_on(4096, 1);
    EXPECT_TRUE(sums_on(16, 1) == on_one) << count;
    EXPECT_TRUE(sums_on(32, 3) == on_one) << count;
  }
}

TEST_P(ArrayTraffic, RowsTravelAtMostOnceToTheirGroups) {
  spread();
  const Cells x = rt().random_uniform<double>(1 << 16, 8, 1).eval();
  const Matrix<Index> groups = rt().random_integers(x.rows(), 1, 0, 50'000, 2).eval();
  EXPECT_LE(share_sent(x, [&] { sum_by_group(x, groups, 50'000).eval(); }), 1.25);
}

TEST_P(ArrayTraffic, AShuffleIsExplainedWithoutItsCounts) {
  spread();
  const Cells x = rt().random_uniform<double>(1 << 15, 8, 1).eval();
  reset_stats();
  std::ostringstream text;
  explain([&] { return take_rows(x, rt().permutation(x.rows(), 2)); }, text);
  EXPECT_THAT(text.str(), testing::HasSubstr("take: bucket"));
  EXPECT_EQ(settled_stats().tasks, 0);
}

TEST_P(ArrayTraffic, IterationsOfALoopSortSelectAndShuffle) {
  spread();
  const Index rows = 1 << 16;
  const Cells x = upload_counting(rt(), {rows, 2}).matrix;
  rt().parfor(0, 4,
              [&](Index i) {
                const Cells shuffled = take_rows(x, rt().permutation(rows, i));
                EXPECT_TRUE((Counting{sort(shuffled)}.reads_back()));
                EXPECT_THAT(quantile(shuffled, 0.5).to_vector(),
                            testing::ElementsAre(rows - 1, rows));
              },
              {.rank_local = true});
}

TEST_P(ArrayTraffic, FourTimesTheDeviceIsSortedOrShuffledInFourPasses) {
  if (job_size() > 1) GTEST_SKIP() << "is about one device";
  start({.device = 16, .host = 512});
  for (const Index cols : {1, 128}) {
    SCOPED_TRACE(cols);
    const Index rows = 64 * panel_rows * panel_cols / cols;
    const Cells x = upload_counting(rt(), {rows, cols}).matrix;
    std::vector<Index> names(rows);
    std::iota(names.begin(), names.end(), 0);
    std::shuffle(names.begin(), names.end(), std::mt19937(1));
    const Matrix<Index> order = rt().from_host<Index>(rows, 1, names);
    (void)take_rows(rt().zeros<float>(rows, 0), order);  // It checks the positions, once for all.
    Cells shuffled;
    EXPECT_LE(passes_loaded(x, [&] { shuffled = take_rows(x, order); }), 4);
    EXPECT_TRUE(has_counting_rows(shuffled, names));
    Cells sorted;
    EXPECT_LE(passes_loaded(x, [&] { sorted = sort(shuffled); }), 4);
    EXPECT_TRUE((Counting{sorted}.reads_back()));
  }
}

TEST_P(ArrayTraffic, TasksDoNotGrowAsTheSquareOfTheBlocks) {
  if (job_size() > 1) GTEST_SKIP() << "ranks plan the same tasks";
  start({.device = 4096, .split = 2, .block_size = tiny_block_size});
  const auto tasks_for = [&](Index blocks) {
    const Cells x = rt().random_uniform<double>(512 * blocks, 1, 1).eval();
    const Matrix<Index> names = rt().random_integers(x.rows(), 1, 0, x.rows(), 2).eval();
    return std::pair(cost_of(rt(), [&] { sort(x).eval(); }).tasks,
                     cost_of(rt(), [&] { take_rows(x, names).eval(); }).tasks);
  };
  const auto few = tasks_for(16);
  const auto many = tasks_for(128);
  EXPECT_LE(many.first, 20 * few.first);
  EXPECT_LE(many.second, 20 * few.second);
}

}  // namespace
}  // namespace spillway::test
