// A loop's later steps find their schedules in the cache, and give what new ones would.
#include <cmath>
#include <functional>
#include <spillway/nn.hpp>
#include <vector>

#include "tests/support/array_reference.hpp"
#include "tests/support/cost.hpp"
#include "tests/support/pressure.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;

class Replay : public PressureTest {
 protected:
  using Step = std::function<Doubles(Index)>;

  static constexpr Index first_steps = 2;
  static constexpr Index steps = 12;
  static constexpr Index rows = 640;  // ten blocks
  static constexpr Index cols = 8;

  void SetUp() override {
    PressureTest::SetUp();
    if (IsSkipped()) return;
    start({.device = 4096, .host = 4096, .split = 2, .block_size = tiny_block_size});
    matrix = upload(x);
  }

  void TearDown() override {
    matrix = {};
    PressureTest::TearDown();
  }

  /// The later steps must build no schedule, and have the bits that they have with an empty cache.
  /// If `wanted` is set, it gives each step's exact cells.
  void expect_replays(const Step& step, const std::function<HostMatrix(Index)>& wanted = {}) {
    std::vector<HostMatrix> got;
    const auto run_until = [&](Index end) {
      return cost_of(rt(), [&] {
        while (std::ssize(got) < end) got.push_back(download(step(std::ssize(got))));
      });
    };
    EXPECT_GT(run_until(first_steps).schedules_built, 0U);
    const Cost later = run_until(steps);
    EXPECT_EQ(later.schedules_built, 0U);
    EXPECT_GE(later.schedules_replayed, std::uint64_t{steps - first_steps});
    for (Index i = 0; i < steps; ++i) {
      rt().release_cached_memory();
      EXPECT_TRUE(identical(step(i), got[i])) << "step " << i;
      if (wanted) {
        EXPECT_TRUE(matches(got[i], wanted(i))) << "step " << i;
      }
    }
  }

  HostMatrix x = random_integers(rows, cols, Seed{1});
  Doubles matrix;
};

INSTANTIATE_TEST_SUITE_P(Api, Replay, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

// They pass through 0 and 1, and are sometimes equal.
TEST_P(Replay, Scalars) {
  expect_replays(
      [&](Index i) {
        return sum(matrix * (i - 5) + i % 3 + rt().full<double>(1, cols, i), per_col);
      },
      [&](Index i) { return reference::sum(x * scalar(i - 5) + scalar(i % 3 + i), per_col); });
}

TEST_P(Replay, Seeds) {
  expect_replays([&](Index i) {
    return nn::dropout(matrix, 0.03 * (i + 1), i) + rt().random_normal<double>(rows, cols, i) +
           rt().random_uniform<double>(rows, 1, i / 2) +
           rt().random_integers(1, cols, -i, i + 2, i).cast<double>();
  });
}

TEST_P(Replay, Shuffles) {
  expect_replays([&](Index i) { return take_rows(matrix, rt().permutation(rows, i)); });
}

TEST_P(Replay, OtherOperandsOfTheSameShape) {
  const auto batch = [](Index i) { return random_integers(rows, cols, Seed(10 + i)); };
  expect_replays([&](Index i) { return matmul(matrix.t(), upload(batch(i))); },
                 [&](Index i) { return reference::matmul(reference::transpose(x), batch(i)); });
}

TEST_P(Replay, SlicesWithinABlock) {
  const auto batch = [](Index i) { return Range{32 * i, 32 * i + 32}; };
  expect_replays([&](Index i) { return sum(matrix.slice(batch(i)), per_col); },
                 [&](Index i) { return reference::sum(reference::slice(x, batch(i)), per_col); });
}

TEST_P(Replay, SlicesAtAnyOffset) {
  const auto batch = [](Index i) { return Range{37 * i, 37 * i + 100}; };
  expect_replays(
      [&](Index i) { return matmul(matrix.slice(batch(i)).t(), matrix.slice(batch(i)) + 1); },
      [&](Index i) {
        const HostMatrix part = reference::slice(x, batch(i));
        return reference::matmul(reference::transpose(part), part + scalar(1));
      });
}

TEST_P(Replay, SlicesOfColumns) {
  const auto column = [](Index i) { return Range{i % cols, i % cols + 1}; };
  expect_replays([&](Index i) { return matrix * matrix.slice(all, column(i)); },
                 [&](Index i) { return x * reference::slice(x, all, column(i)); });
}

TEST_P(Replay, CellsOfAPendingValue) {
  expect_replays([&](Index i) { return upload(scalar((matrix * matrix).at(53 * i, i % cols))); },
                 [&](Index i) { return scalar(x(53 * i, i % cols) * x(53 * i, i % cols)); });
}

TEST_P(Replay, SetsAtAnyOffset) {
  const auto down = [](Index i) { return Range{41 * i, 41 * i + 30}; };
  const auto across = [](Index i) { return Range{i % 6, i % 6 + 3}; };
  expect_replays(
      [&](Index i) {
        Doubles changed = matrix;
        changed.set(down(i), across(i), matrix.slice({0, 30}, {0, 3}) + 10);
        return changed;
      },
      [&](Index i) {
        HostMatrix changed = x;
        reference::set(changed, down(i), across(i),
                       reference::slice(x, {0, 30}, {0, 3}) + scalar(10));
        return changed;
      });
}

TEST_P(Replay, ScansSortsAndGroups) {
  const auto groups = [](Index i) { return random_integers(rows, 1, Seed(20 + i), 0, 4); };
  expect_replays(
      [&](Index i) {
        return sum_by_group(sort(cumsum(matrix + i, per_col), per_col), upload<Index>(groups(i)),
                            5);
      },
      [&](Index i) {
        const HostMatrix sums = reference::scan(x + scalar(i), per_col, std::plus<>());
        return reference::sum_by_group(reference::sort(sums, per_col), groups(i), 5);
      });
}

TEST_P(Replay, Factorisations) {
  expect_replays([&](Index i) {
    const Doubles gram = matmul(matrix.t(), matrix) + i * rt().identity<double>(cols);
    return solve_triangular(cholesky(gram), solve(gram, qr(matrix + i).r), Triangle::lower);
  });
}

TEST_P(Replay, SparseProducts) {
  const HostMatrix s = random_sparse(200, rows, Seed{2});
  const Doubles S = upload_sparse(rt(), s);
  expect_replays([&](Index i) { return matmul(S * (i + 2), matrix + i); },
                 [&](Index i) { return reference::matmul(s * scalar(i + 2), x + scalar(i)); });
}

TEST_P(Replay, Layers) {
  const nn::Conv2d layer{.input = {1, 2, 4}, .filters = 2, .window = 2};
  const Doubles filters = upload(random_integers(2, 4, Seed{3}));
  expect_replays([&](Index i) {
    return nn::max_pool2d(nn::relu(nn::conv2d(matrix, filters + i, layer)),
                          {.input = layer.output(), .window = {1, 3}});
  });
}

TEST_P(Replay, GradientDescent) {
  for (const bool reads : {false, true}) {
    const auto descend = [&](bool forgets) {
      Doubles w = rt().zeros<double>(cols, 1);
      for (Index i = 0; i < steps; ++i) {
        if (forgets) rt().release_cached_memory();
        const Cost cost = cost_of(rt(), [&] {
          w -= matmul(matrix.t(), sigmoid(matmul(matrix, w)) - 1) / (rows * (i + 1));
          if (!reads) w.eval();
          EXPECT_TRUE(!reads || sum(w * w).item() > 0);
        });
        if (forgets || i >= first_steps) {
          EXPECT_EQ(cost.schedules_built > 0, forgets) << "step " << i;
        }
      }
      return download(w);
    };
    const HostMatrix wanted = descend(true);
    EXPECT_TRUE(identical(descend(false), wanted));
  }
}

TEST_P(Replay, ParforIterations) {
  constexpr Index iterations = 200;
  const auto window = [](Index i) { return Range{3 * i, 3 * i + 20}; };
  const HostMatrix wanted = tabulate(iterations, 1, [&](Index i, Index) {
    return reference::sum(reference::slice(x, window(i)) * scalar(i))(0, 0);
  });
  for (const int workers : {1, 4}) {
    rt().release_cached_memory();
    std::vector<double> got;
    const Cost cost = cost_of(rt(), [&] {
      got = rt().parfor_map(0, iterations,
                            [&](Index i) { return sum(matrix.slice(window(i)) * i).item(); },
                            {.workers = workers});
    });
    // Workers that start together may each miss the cache.
    const std::uint64_t most_built = first_steps * workers * job_size();
    EXPECT_LE(cost.schedules_built, most_built);
    EXPECT_GE(cost.schedules_replayed, iterations - most_built);
    EXPECT_TRUE(matches(tabulate(iterations, 1, [&](Index i, Index) { return got[i]; }), wanted));
  }
}

TEST_P(Replay, OperandsThatHaveLeftTheirDevices) {
  expect_replays(
      [&](Index i) {
        if (i % 3 == 2) offload(matrix);
        return sum(matrix * i, per_row);
      },
      [&](Index i) { return reference::sum(x * scalar(i), per_row); });
}

TEST_P(Replay, RunsTheTasksOfANewSchedule) {
  const auto step = [&] { EXPECT_GT(sum(abs(matmul(matrix.t(), matrix * matrix))).item(), 0); };
  const Cost built = cost_of(rt(), step);
  const Cost replayed = cost_of(rt(), step);
  EXPECT_GT(built.schedules_built, 0U);
  EXPECT_EQ(built.schedules_replayed, 0U);
  EXPECT_EQ(replayed.schedules_built, 0U);
  EXPECT_EQ(replayed.schedules_replayed, built.schedules_built);
  EXPECT_EQ(replayed.tasks, built.tasks);
  EXPECT_EQ(replayed.bytes_written, built.bytes_written);
}

TEST_P(Replay, ProgramsThatLookAlikeAreKeptApart) {
  const HostMatrix a = random_integers(40, 40, Seed{4});
  const HostMatrix b = random_integers(40, 40, Seed{5});
  const Doubles A = upload(a);
  const Doubles B = upload(b);
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_TRUE(matches(A * A - A, a * a - a));
    EXPECT_TRUE(matches(A * B - A, a * b - a));
    EXPECT_TRUE(matches(A * B - B, a * b - b));
    EXPECT_TRUE(matches(A * B.t() - B, a * reference::transpose(b) - b));
    EXPECT_TRUE(matches(sum(A, per_row), reference::sum(a, per_row)));
    EXPECT_TRUE(matches(sum(A, per_col), reference::sum(a, per_col)));
    EXPECT_TRUE(matches(sum(upload<float>(a), per_col), reference::sum(a, per_col)));
    // Equal scalars and equal offsets make common subexpressions, which others must not reuse.
    for (const Index other : {2, 3}) {
      EXPECT_TRUE(matches((A + 2) * (A + other), (a + scalar(2)) * (a + scalar(other))));
      const Range part{other, other + 9};
      EXPECT_TRUE(matches(A.slice({2, 11}) * A.slice(part),
                          reference::slice(a, {2, 11}) * reference::slice(a, part)));
    }
  }
}

TEST_P(Replay, AScalarStillDecidesWhatStaysSparse) {
  const HostMatrix s = random_sparse(90, 70, Seed{6});
  const Doubles S = upload_sparse(rt(), s);
  for (const Index bound : {1, 0, -1, 2, -2}) {
    const Doubles got = S > bound;
    EXPECT_EQ(got.is_sparse(), bound >= 0);
    EXPECT_TRUE(matches(got, reference::zip(s, scalar(bound), std::greater<>())));
  }
}

TEST_P(Replay, AFailureBelongsToItsOwnStep) {
  const Doubles twelve = upload(scalar(12));
  for (const Index divisor : {0, 2, 3, 0, 4}) {
    const Doubles quotient = solve(twelve * 0 + divisor, twelve);
    if (divisor == 0) {
      EXPECT_THROW((void)quotient.item(), NumericError);
    } else {
      EXPECT_EQ(quotient.item(), 12 / divisor);
    }
  }
}

TEST_P(Replay, TheCacheKeepsNoMatrixAlive) {
  start({.device = 32});
  for (Index i = 0; i < 4; ++i) EXPECT_TRUE(panels(20 + i % 2, i).adds_up());
}

TEST_P(Replay, TheCacheIsBounded) {
  const auto add_up = [&](Index count) {
    EXPECT_EQ(sum(rt().arange<double>(count)).item(), count * (count - 1) / 2);
  };
  const auto builds = [&](Index count) {
    return cost_of(rt(), [&] { add_up(count); }).schedules_built > 0;
  };
  EXPECT_TRUE(builds(5));
  for (Index count = 10; count < 30; ++count) add_up(count);
  EXPECT_FALSE(builds(5));
  for (Index count = 30; count < 1030; ++count) add_up(count);
  EXPECT_TRUE(builds(5));
  EXPECT_FALSE(builds(1029));
  rt().release_cached_memory();
  EXPECT_TRUE(builds(1029));
}

}  // namespace
}  // namespace spillway::test
