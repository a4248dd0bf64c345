// Arrays as values, their conversions and their errors, against answers worked out by hand.
#include <gmock/gmock.h>

#include <spillway/array.hpp>
#include <sstream>

#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

SPILLWAY_SUITE(ArrayBasics, back_ends());

TEST_P(ArrayBasics, SlicesPermutationsAndSumsOfASmallVolume) {
  const Array a = reshape(arange(rt(), 24), {2, 3, 4});
  EXPECT_THAT((a[{1, Slice{.step = -2}, Slice{1, 3}}].to_vector<Index>()),
              ElementsAre(21, 22, 13, 14));
  EXPECT_THAT(permute_dims(a, {2, 0, 1})[3].to_vector<Index>(), ElementsAre(3, 7, 11, 15, 19, 23));
  EXPECT_THAT(sum(a, {0, 2}).to_vector<Index>(), ElementsAre(60, 92, 124));
  EXPECT_EQ(mean(a).item<double>(), 11.5);
  EXPECT_THAT(a[a > 20].to_vector<Index>(), ElementsAre(21, 22, 23));
}

TEST_P(ArrayBasics, CopiesAndSlicesAreIndependent) {
  Array a = zeros(rt(), {2, 2, 2}, DType::int8);
  const Array copy = a;
  const Array first = a[0];
  a.set({0, ellipsis, 1}, 5);
  EXPECT_THAT(a.to_vector<Index>(), ElementsAre(0, 5, 0, 5, 0, 0, 0, 0));
  EXPECT_FALSE(any(copy).item<bool>() || any(first).item<bool>());
}

TEST_P(ArrayBasics, TheLastOfRepeatedPositionsWins) {
  for (const Index count : {10, 5000}) {
    Array a = zeros(rt(), {3}, DType::int64);
    a.set(mod(arange(rt(), count), 2), arange(rt(), count));
    EXPECT_THAT(a.to_vector<Index>(), ElementsAre(count - 2, count - 1, 0));
  }
}

TEST_P(ArrayBasics, MatricesConvertBothWays) {
  const auto matrix = rt().from_rows<float>({{1, 2, 3}, {4, 5, 6}});
  const Array a(matrix.t());
  EXPECT_THAT(a.shape(), ElementsAre(3, 2));
  EXPECT_EQ(a.dtype(), DType::float32);
  EXPECT_THAT((a[{Slice{.step = 2}, all}].to_matrix<float>().to_vector()), ElementsAre(1, 4, 3, 6));
  EXPECT_EQ(sum(Array(matrix.to_sparse())).item<float>(), 21);
  EXPECT_EQ(zeros(rt(), {0, 7}).to_matrix<double>().cols(), 7);
  EXPECT_THAT(failure_of<ArgumentError>([&] { return a.to_matrix<double>(); }),
              HasSubstr("a (3, 2) float32 array is no matrix of double"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return a[0].to_matrix<float>(); }), HasSubstr("(2,)"));
}

TEST_P(ArrayBasics, WhatDoesNotFitIsAnErrorThatNamesBothAndChangesNothing) {
  Array a = ones(rt(), {2, 3, 4}, DType::uint8);
  const Array b = ones(rt(), {5, 4}, DType::float32);
  const auto names = [](const char* one, const char* other) {
    return AllOf(HasSubstr(one), HasSubstr(other));
  };
  EXPECT_THAT(failure_of<ShapeError>([&] { return a + b; }), names("(2, 3, 4)", "(5, 4)"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return concat({a, b}); }), names("(2, 3, 4)", "(5, 4)"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return reshape(a, {5, -1}); }),
              names("(2, 3, 4)", "(5, -1)"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return a[b > 0]; }), names("(2, 3, 4)", "(5, 4)"));
  EXPECT_THAT(failure_of<ShapeError>([&] { a.set(0, b > 0); }), names("(3, 4)", "(5, 4)"));
  EXPECT_THAT(failure_of<ShapeError>([&] { a += a[{new_axis, all}]; }),
              names("(2, 3, 4)", "(1, 2, 3, 4)"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return sum(a, 3); }), HasSubstr("no axis 3"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return a[{0, -4}]; }), names("-4", "axis 1"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return a[~std::size_t{0}]; }), HasSubstr("axis 0"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return a & b; }), names("uint8", "float32"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { a += b[0]; }), names("uint8", "float32"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { a.set(0, 0.5); }), names("uint8", "float64"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return a + 256; }), names("256", "uint8"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { a.set(a[0] + 1, 0); }),
              names("position 2", "axis 0"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return b.to_vector<Index>(); }),
              names("float32", "Index"));
  EXPECT_THAT(failure_of<ArgumentError>([&] { return a + Array(); }), HasSubstr("holds nothing"));
  EXPECT_EQ(sum(a).item<std::uint64_t>(), 24);
}

TEST_P(ArrayBasics, SizesThatOverflowAreRefused) {
  constexpr Index big = Index{1} << 32U;
  const Array line = zeros(rt(), {big});
  const auto too_many = HasSubstr("2^59");
  EXPECT_THAT(failure_of<ShapeError>([&] { return zeros(rt(), {big, 0, big}); }), too_many);
  EXPECT_THAT(failure_of<ShapeError>([&] { return line + line[{all, new_axis}]; }), too_many);
  EXPECT_THAT(failure_of<ShapeError>([&] { return tile(line, {big}); }), too_many);
  EXPECT_THAT(failure_of<ShapeError>([&] { return repeat(line, all.end); }), too_many);
  EXPECT_THAT(failure_of<ShapeError>([&] { return reshape(line, {big, big + 1}); }), too_many);
  EXPECT_THAT(failure_of<ShapeError>([&] { return arange(rt(), 0, 1e30); }), too_many);
  EXPECT_THAT(failure_of<ShapeError>([&] { return expand_dims(zeros(rt(), Shape(8, 1)), 0); }),
              HasSubstr("8 axes"));
  // Below the limit, only what is read is computed.
  const Array vast = permute_dims(ones(rt(), {100'000, 100'000, 100'000}) + 1, {2, 0, 1});
  EXPECT_THAT((vast[{-1, 7, Slice{0, 2}}].to_vector<double>()), ElementsAre(2, 2));
}

TEST_P(ArrayBasics, LoopsReturnArraysAndMayNotShareOne) {
  const Array a = reshape(arange(rt(), 24), {4, 3, 2}).eval();
  const std::vector<Array> results =
      rt().parfor_map(0, 4, [&](Index i) { return matrix_transpose(a[Slice{0, i + 1}]) * 2; });
  EXPECT_THAT(results[2].shape(), ElementsAre(3, 2, 3));
  EXPECT_THAT(results[0].to_vector<Index>(), ElementsAre(0, 4, 8, 2, 6, 10));
  Array shared = a;
  const auto change = [&](Index i) {
    shared.set(i, 0);
    return i;
  };
  EXPECT_THROW(std::ignore = rt().parfor_map(0, 4, change), ConflictError);
}

TEST_P(ArrayBasics, TheyPrintAsNumPysDo) {
  EXPECT_EQ(to_string(full(rt(), {}, 2.5)), "() float64\n2.5");
  EXPECT_EQ(to_string(arange(rt(), 3, DType::uint8)), "(3,) uint8\n[0 1 2]");
  EXPECT_EQ(to_string(zeros(rt(), {2, 0, 3})), "(2, 0, 3) float64");
  std::ostringstream out;
  out << reshape(arange(rt(), 8), {2, 2, 2}) << '\n' << zeros(rt(), {2000, 1, 1});
  EXPECT_EQ(out.str(),
            "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]\n"
            "[[[0]]\n\n [[0]]\n\n [[0]]\n\n ...\n\n [[0]]\n\n [[0]]\n\n [[0]]]");
}

}  // namespace
}  // namespace spillway::test
