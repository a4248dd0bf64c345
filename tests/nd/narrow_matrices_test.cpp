// `Matrix<T>` for the types that kernels convert.
#include <gmock/gmock.h>

#include <cstdint>
#include <limits>
#include <numeric>
#include <spillway/spillway.hpp>
#include <vector>

#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Byte = std::uint8_t;
using Huge = std::uint64_t;

SPILLWAY_SUITE(NarrowMatrices, all_configurations());

static_assert(std::same_as<decltype(sum(Matrix<Byte>())), Matrix<Huge>>);
static_assert(std::same_as<decltype(cumsum(Matrix<bool>(), per_col)), Matrix<Index>>);
static_assert(std::same_as<decltype(sum(Matrix<float16>())), Matrix<float16>>);
static_assert(std::same_as<decltype(Matrix<int>() > 0), Matrix<int>>);
static_assert(std::same_as<decltype(where(Matrix<float>(), 1, 0)), Matrix<float>>);

TEST_P(NarrowMatrices, EachOperationWrapsOrRoundsWhetherOrNotItIsFused) {
  const auto bytes = rt().from_rows<Byte>({{200, 100, 7}});
  EXPECT_THAT(floor_div(bytes + bytes, 2).to_vector(), ElementsAre(72, 100, 7));
  EXPECT_THAT((-bytes).to_vector(), ElementsAre(56, 156, 249));
  EXPECT_THAT(bytes.cast<std::int8_t>().to_vector(), ElementsAre(-56, 100, 7));
  const auto halves = rt().from_rows<float16>({{2048, 1, 60000}});
  EXPECT_THAT(((halves + 1) - halves).to_vector(), ElementsAre(0, 1, 0));
  EXPECT_THAT((halves * 2 / 2).to_vector(), ElementsAre(2048, 1, HUGE_VALF));
  const auto flags = rt().from_rows<double>({{0, 0.25, NAN, 256}}).cast<bool>();
  EXPECT_THAT(flags.to_vector(), ElementsAre(false, true, true, true));
  EXPECT_THAT(where(flags, rt().full<double>(1, 1, 2), 3).to_vector(), ElementsAre(3, 2, 2, 2));
}

TEST_P(NarrowMatrices, SumsAccumulateWide) {
  EXPECT_EQ(sum(rt().full<Byte>(700, 9, 255)).item(), 700 * 9 * 255);
  EXPECT_EQ(sum(rt().full<bool>(700, 9, true)).item(), 700 * 9);
  EXPECT_EQ(sum(rt().full<bfloat16>(1024, 8, 1)).item(), 8192);
  EXPECT_EQ(mean(rt().full<float16>(700, 9, 60000)).item(), 60000);
  EXPECT_EQ(cumsum(rt().full<std::int8_t>(3000, 1, -100), per_col).at(2999, 0), -300'000);
  const auto groups = mod(rt().arange<Index>(900), 2);
  EXPECT_THAT(sum_by_group(rt().full<Byte>(900, 1, 3), groups, 3).to_vector(),
              ElementsAre(1350, 1350, 0));
  EXPECT_THAT(min_by_group(rt().full<Byte>(900, 1, 3), groups, 3).to_vector(),
              ElementsAre(3, 3, 255));

  // In its own type, the second half of each pair would be lost.
  Collector<bfloat16> total(rt().zeros<bfloat16>(1, 1));
  rt().parfor(0, 8, [&](Index i) { total.add(i % 2 == 1 ? 1 : i < 4 ? 512 : -512); });
  EXPECT_EQ(total.result().item(), 4);
}

TEST_P(NarrowMatrices, UnsignedWordsKeepTheirOrder) {
  constexpr Huge top = std::numeric_limits<Huge>::max();
  const auto words = rt().from_rows<Huge>({{top}, {1}, {top / 2 + 1}, {1}});
  EXPECT_THAT(sort(words).to_vector(), ElementsAre(1, 1, top / 2 + 1, top));
  EXPECT_THAT(cummin(words, per_col).to_vector(), ElementsAre(top, 1, 1, 1));
  EXPECT_THAT(largest(words, 1).values.to_vector(), ElementsAre(top));
  EXPECT_THAT(unique(words).values.to_vector(), ElementsAre(1, top / 2 + 1, top));
  EXPECT_THAT(searchsorted(sort(words), words).to_vector(), ElementsAre(3, 0, 2, 0));
  EXPECT_THAT(histogram(words, rt().from_rows<Huge>({{0, 2, top}})).counts.to_vector(),
              ElementsAre(2, 2));
  EXPECT_THAT(floor_div(words, top / 2).to_vector(), ElementsAre(2, 0, 1, 0));
  EXPECT_EQ(argmin(words).item(), 1);
  EXPECT_EQ(max(words).cast<double>().item(), 0x1p64);
}

template <class T>
void expect_moves(Runtime& runtime) {
  constexpr Index height = 331;
  constexpr Index width = 37;
  const auto wide = runtime.random_integers(height, width, 0, 128, 1).eval();
  const auto narrow = wide.cast<T>().eval();
  const auto order = runtime.permutation(height, 2);
  const auto is_odd = mod(order, 2).cast<bool>();
  const auto expect_alike = [&](const auto& move) {
    EXPECT_EQ(move(narrow).eval().template cast<Index>().to_vector(), move(wide).to_vector());
  };
  expect_alike([&](const auto& m) { return take_rows(m, order); });
  expect_alike([&](const auto& m) { return take_cols(m.t(), order); });
  expect_alike([&](const auto& m) { return filter_rows(m, is_odd); });
  expect_alike([&](const auto& m) { return reshape(m.t(), height, width); });
  expect_alike([&](const auto& m) { return vstack({m.slice({1, 38}).t(), m.slice({3, 300})}); });
  expect_alike([&](const auto& m) { return diag(m); });
  expect_alike([&](auto m) {
    m.set({5, 290}, {1, 36}, m.slice({6, 291}, {2, 37}));
    return m;
  });
  EXPECT_EQ(narrow.t().at(3, 200), wide.at(200, 3));
  EXPECT_EQ(narrow.nnz(), wide.nnz());
}

TEST_P(NarrowMatrices, CellsOfOneAndTwoBytesMoveAsOthersDo) {
  expect_moves<Byte>(rt());
  expect_moves<float16>(rt());
}

TEST_P(NarrowMatrices, ANumberOutOfRangeIsRefused) {
  const auto bytes = rt().zeros<Byte>(2, 2);
  EXPECT_THAT(failure_of<ArgumentError>([&] { return bytes + 256; }),
              HasSubstr("256 is out of range for cells of uint8"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return bytes > -1; }),
              HasSubstr("-1 is out of range"));
}

TEST_P(NarrowMatrices, TheyAreNeverSparse) {
  const auto sparse = rt().from_rows<double>({{0, 2}, {3, 0}}).to_sparse();
  const auto bytes = sparse.cast<Byte>();
  EXPECT_FALSE(bytes.is_sparse());
  EXPECT_EQ(to_string(bytes), "2 x 2 uint8\n[[0 2]\n [3 0]]");
  EXPECT_THAT(failure_of<ArgumentError>([&] { return bytes.to_sparse(); }), HasSubstr("not uint8"));
  const auto chosen = where(bytes > 2, sparse, 0);
  EXPECT_TRUE(chosen.is_sparse());
  EXPECT_THAT(chosen.to_vector(), ElementsAre(0, 0, 3, 0));
  const auto scaled = sparse * (bytes.eval() + 254).cast<double>();
  EXPECT_TRUE(scaled.is_sparse());
  EXPECT_THAT(scaled.to_vector(), ElementsAre(0, 0, 3, 0));
}

}  // namespace
}  // namespace spillway::test
