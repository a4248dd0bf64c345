// What arrays and narrow cells cost, in counts that do not depend on timing.
#include <gmock/gmock.h>

#include <cstdint>
#include <spillway/array.hpp>

#include "tests/support/links.hpp"

namespace spillway::test {
namespace {

class ArrayCosts : public LinksTest {
 protected:
  /// Stored `float` cells that count up.
  Array volume(const Shape& shape) {
    const Index size = zeros(rt(), shape).size();
    return reshape(arange(rt(), size, DType::float32), shape).eval();
  }

  static double bytes_of(const Array& array) {
    return static_cast<double>(array.size() * info_of(array.dtype()).size_bytes);
  }

  /// In sizes of `unit`.
  double written_by(const Array& unit, const std::function<void()>& action) {
    return static_cast<double>(cost_of(rt(), action).bytes_written) / bytes_of(unit);
  }
};
INSTANTIATE_TEST_SUITE_P(Api, ArrayCosts, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

void relax(Array& u) {
  const Slice inner{1, -1};
  const Slice low{0, -2};
  const Slice high{.start = 2};
  Array around = u[{low, inner, inner}] + u[{high, inner, inner}] + u[{inner, low, inner}] +
                 u[{inner, high, inner}] + u[{inner, inner, low}] + u[{inner, inner, high}];
  u.set({inner, inner, inner}, (std::move(around) + 2 * u[{inner, inner, inner}]) / 8);
  u.eval();
}

TEST_P(ArrayCosts, AStencilInThreeDimensionsWritesEachCellOnceAndSendsOnlyHalos) {
  spread_over(2);
  Array u = volume({256, 30, 64});
  const auto before = u.to_vector<float>();
  EXPECT_LT(written_by(u, [&] { relax(u); }), 1.25);
  EXPECT_LT(static_cast<double>(bytes_sent_by([&] { relax(u); })), bytes_of(u) / 8);
  // The cells are linear in their positions, and so at rest.
  EXPECT_EQ(u.to_vector<float>(), before);
}

TEST_P(ArrayCosts, SmallMatricesShareTasksOnAllDevices) {
  spread_over(4);
  const Array a = (sin(volume({40'000, 3, 3})) + 4 * eye(rt(), 3, 3, 0, DType::float32)).eval();
  EXPECT_LT(cost_of(rt(), [&] { matmul(inverse(a), a).eval(); }).tasks, 200);
  EXPECT_LT(imbalance_of([&] { inverse(a).eval(); }), 1.5);
}

TEST_P(ArrayCosts, HeadsOfAttentionAreNotStackedOnTheWay) {
  spread_over(1);
  const Array q = (volume({4, 128, 16}) / 1e4).eval();
  const auto attend = [](const Array& heads) {
    return matmul(softmax(matmul(heads, matrix_transpose(heads)) / 4), heads);
  };
  const double alone = written_by(q, [&] { attend(q[0]).eval(); });
  EXPECT_LE(written_by(q, [&] { attend(q).eval(); }), 4 * alone + 1);
}

TEST_P(ArrayCosts, PositionsAreCheckedOnceOrNeverIfTheyAreKnown) {
  spread_over(1);
  const Array a = volume({4000, 8});
  const auto tasks_for = [&](const Array& positions) {
    return cost_of(rt(), [&] { a[positions].eval(); }).tasks;
  };
  const Array made = (arange(rt(), 500) * 7).eval();
  const std::uint64_t checking = tasks_for(made);
  EXPECT_LT(tasks_for(made), checking);
  const Array order = argsort(a[{all, 0}]).eval();
  EXPECT_LT(tasks_for(order[Slice{100, 600}]), checking);
  EXPECT_THROW(std::ignore = a[Slice{.stop = 3000}][made], ArgumentError);
}

TEST_P(ArrayCosts, ViewsMoveNothing) {
  spread_over(1);
  const Array a = volume({8, 64, 16, 32});
  const auto matrix = rt().random_normal<double>(4000, 50, 1).eval();
  EXPECT_EQ(cost_of(rt(),
                    [&] {
                      eval(permute_dims(a, {3, 1, 0, 2}), reshape(a, {512, 16, 32}),
                           expand_dims(a, 2), broadcast_to(a, {5, 8, 64, 16, 32}));
                      Array(matrix).to_matrix<double>().eval();
                      matrix_transpose(Array(matrix)).to_matrix<double>().eval();
                    })
                .tasks,
            0);
}

TEST_P(ArrayCosts, WorkOnPermutedAndBroadcastArraysFuses) {
  spread_over(1);
  const Array a = volume({8, 64, 16, 32});
  const Array turned = permute_dims(a, {3, 1, 0, 2});
  const Array per_channel = volume({64, 1, 1});
  EXPECT_EQ(written_by(a, [&] { (turned * turned + 1).eval(); }), 1);
  EXPECT_LT(written_by(a, [&] { (a * per_channel + per_channel).eval(); }), 1.1);
  EXPECT_LT(written_by(a, [&] { (a - mean(a, -1, {.keepdims = true})).eval(); }), 1.1);
  EXPECT_LT(written_by(a, [&] { sum(a * a, {0, 2, 3}).eval(); }), 0.2);
  EXPECT_LT(written_by(a, [&] { sum(reshape(a, {4096, 64}), 1).eval(); }), 0.1);
}

TEST_P(ArrayCosts, AnyShapeUsesAllDevicesWithFewTasks) {
  spread_over(4);
  for (const Shape& shape :
       {Shape{3, 128, 128, 16}, Shape{100'000, 3, 3}, Shape{1, 1, 800'000, 1}}) {
    const Array a = volume(shape);
    EXPECT_LT(imbalance_of([&] { (a + 1).eval(); }), 1.6) << shape[0];
    EXPECT_LT(cost_of(rt(), [&] { sum(a * a, {-1, -2}).eval(); }).tasks, 200) << shape[0];
  }
}

TEST_P(ArrayCosts, APermutationSendsEachCellAtMostOnce) {
  spread_over(4);
  const Array a = volume({32, 24, 40, 32});
  Array turned;
  const auto sent =
      bytes_sent_by([&] { turned = reshape(permute_dims(a, {3, 2, 1, 0}), {-1, 32}).eval(); });
  EXPECT_LE(static_cast<double>(sent), bytes_of(a));
  EXPECT_EQ((turned[{(7 * 40 + 5) * 24 + 3, 2}].item<float>()), ((2 * 24 + 3) * 40 + 5) * 32 + 7);
}

TEST_P(ArrayCosts, APermutationBeyondTheDeviceTakesAFewPasses) {
  start({.device = 16, .host = 1024, .block_size = block_size});
  const Array a = volume({64, 32, 32, 32});
  reset_stats();
  const Array turned = reshape(permute_dims(a, {3, 2, 1, 0}), {-1, 64}).eval();
  EXPECT_LE(static_cast<double>(job_total(settled_stats().bytes_to_device)), 3 * bytes_of(a));
  EXPECT_EQ((turned[{(7 * 32 + 5) * 32 + 3, 60}].item<float>()), ((60 * 32 + 3) * 32 + 5) * 32 + 7);
}

TEST_P(ArrayCosts, AStridedAssignmentChangesOnlyItsBlocks) {
  spread_over(1);
  Array a = volume({256, 64, 64});
  EXPECT_LT(written_by(a,
                       [&] {
                         a.set({100, Slice{.step = 2}, Slice{.step = -3}}, -1);
                         a.set(101, -2);
                         a.eval();
                       }),
            0.125);
  EXPECT_EQ(count_nonzero(a < 0).item<Index>(), 32 * 22 + 64 * 64);
}

template <class T>
Matrix<float> ridge_gradient(const Matrix<T>& X, const Matrix<float>& w) {
  const auto wide = X.template cast<float>();
  return (matmul(wide.t(), matmul(wide, w)) + 0.5 * w).eval();
}

TEST_P(ArrayCosts, ACastOfNarrowCellsIsNeverStoredOrSent) {
  start({.device = 16, .host = 1024, .block_size = block_size});
  const auto bytes = rt().random_integers(131'072, 64, 0, 256, 1).cast<std::uint8_t>().eval();
  const auto halves = bytes.cast<float16>().eval();
  const auto w = rt().random_normal<float>(64, 1, 2).eval();
  const auto wanted = ridge_gradient(bytes.cast<float>().eval(), w).to_vector();
  const auto expect_narrow = [&](const auto& X) {
    reset_stats();
    EXPECT_EQ(ridge_gradient(X, w).to_vector(), wanted);
    const Stats stats = settled_stats();
    EXPECT_LT(job_total(stats.bytes_to_device), dense_bytes(X) * 9 / 8);
    EXPECT_LT(job_total(stats.bytes_written), dense_bytes(X) / 16);
  };
  expect_narrow(bytes);
  expect_narrow(halves);
}

TEST_P(ArrayCosts, AHeldCastOfNarrowCellsStaysPendingUnderProducts) {
  spread_over(1);
  const auto bytes = rt().random_integers(32'768, 64, 0, 4, 1).cast<std::uint8_t>().eval();
  const auto wide = bytes.cast<float>();
  const auto right = rt().random_normal<float>(32'768, 8, 2).eval();
  for (int i = 0; i < 6; ++i) matmul(wide.t(), right).eval();
  EXPECT_GE(cost_of(rt(), [&] { wide.eval(); }).bytes_written, dense_bytes(wide));
}

}  // namespace
}  // namespace spillway::test
