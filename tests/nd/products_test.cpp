// Products of arrays and of narrow matrices, against sums of broadcast cells.
#include <gmock/gmock.h>

#include <cstdint>

#include "tests/nd/samples.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

SPILLWAY_SUITE(ArrayProducts, all_configurations());

Array summed_terms(const Array& left, const Array& right) {
  return sum(expand_dims(left, -1) * expand_dims(right, -3), -2);
}

TEST_P(ArrayProducts, BatchesOfAnyShapeAndOrderAreBroadcast) {
  const std::vector<std::pair<Shape, Shape>> cases{
      {{70, 3, 3}, {70, 3, 3}}, {{40, 4, 2}, {40, 2, 4}},   {{5, 1, 3, 7}, {6, 7, 2}},
      {{9, 10, 5}, {9, 5, 11}}, {{3, 33, 20}, {3, 20, 17}}, {{50, 2, 6}, {6, 9}},
      {{4, 6}, {30, 6, 5}},     {{40, 30}, {3, 30, 20}},    {{20, 1, 9}, {20, 9, 1}},
      {{20, 9, 1}, {20, 1, 5}}, {{0, 3, 2}, {2, 4}},        {{2, 3, 0}, {2, 0, 4}}};
  for (const auto& [first, second] : cases) {
    SCOPED_TRACE(testing::PrintToString(first) + testing::PrintToString(second));
    const Array a = normal_array(rt(), first, 1);
    const Array b = normal_array(rt(), second, 2);
    const Array expected = summed_terms(a, b).eval();
    EXPECT_LT(gap_between(matmul(a, b), expected), 1e-13);
    EXPECT_LT(
        gap_between(matmul(matrix_transpose(b), matrix_transpose(a)), matrix_transpose(expected)),
        1e-13);
  }
}

TEST_P(ArrayProducts, VectorsLoseTheirAxis) {
  const Array a = reshape(arange(rt(), 12), {2, 2, 3});
  const Array v = from_host(rt(), {3}, std::vector{1, 0, -2});
  EXPECT_THAT(matmul(a, v).shape(), ElementsAre(2, 2));
  EXPECT_THAT(matmul(a, v).to_vector<Index>(), ElementsAre(-4, -7, -10, -13));
  EXPECT_THAT(matmul(v, matrix_transpose(a)).to_vector<Index>(), ElementsAre(-4, -7, -10, -13));
  EXPECT_EQ(matmul(v, v).ndim(), 0);
  EXPECT_THAT(vecdot(a, v).to_vector<Index>(), ElementsAre(-4, -7, -10, -13));
  EXPECT_THAT(cross(a[{0, 1}], v).to_vector<Index>(), ElementsAre(-8, 11, -4));
  EXPECT_THAT(outer(v, v[Slice{.step = 2}]).to_vector<Index>(), ElementsAre(1, -2, 0, 0, -2, 4));
  EXPECT_THAT(tensordot(a, a, {0, 2}, {1, 2}).to_vector<Index>(), ElementsAre(91, 235, 136, 388));
}

TEST_P(ArrayProducts, IntegersAreExactAndWrapAround) {
  for (const Shape& shape : {Shape{70, 70}, Shape{30, 9, 9}, Shape{2, 40, 40}}) {
    const Array a = (normal_array(rt(), shape, 1) * 1e15).cast(DType::int64).eval();
    for (const DType type : {DType::int64, DType::uint64, DType::int8, DType::uint16}) {
      const Array cells = a.cast(type);
      const Array turned = matrix_transpose(cells);
      EXPECT_TRUE(
          all_of(matmul(cells, turned) == summed_terms(cells, turned).cast(type)).item<bool>());
      EXPECT_TRUE(
          all_of(matmul(cells, cells) == summed_terms(cells, cells).cast(type)).item<bool>());
    }
    const Array mask = a > 1'000'000'000'000'000;
    EXPECT_TRUE(all_of(matmul(mask, mask) == (summed_terms(mask, mask) > 0)).item<bool>());
  }
  const auto counts = rt().from_rows<Index>({{0, 3}, {-2, 0}});
  EXPECT_THAT(matmul(counts.to_sparse(), counts).to_vector(), ElementsAre(-6, 0, 0, -6));
  const auto both = matmul(counts.to_sparse(), counts.to_sparse());
  EXPECT_TRUE(both.is_sparse());
  EXPECT_THAT(both.to_vector(), ElementsAre(-6, 0, 0, -6));
  const auto wide = (rt().random_normal<double>(90, 40, 1) * 1e15).cast<Index>();
  const auto thinned = where(wide > 1'000'000'000'000'000, wide, 0).eval();
  EXPECT_EQ(matmul(thinned.to_sparse().t(), wide).to_vector(),
            matmul(thinned.t(), wide).to_vector());
  EXPECT_EQ(matmul(thinned.to_sparse(), wide.t()).to_vector(),
            matmul(thinned, wide.t()).to_vector());
  EXPECT_EQ(matmul(thinned.to_sparse().t(), thinned.to_sparse()).to_vector(),
            matmul(thinned.t(), thinned).to_vector());
  const Array step = from_host(rt(), {2, 2}, std::vector<Index>{1, 1, 1, 0});
  EXPECT_EQ((matrix_power(step, 90)[{0, 1}].item<Index>()), 2880067194370816120);
}

// Added up in 16 bits, these would stall at 256 or 2048.
TEST_P(ArrayProducts, SumsOfHalvesRunInFloatAcrossTiles) {
  const auto ones = rt().full<bfloat16>(40, 4096, bfloat16(1.0F)).eval();
  EXPECT_THAT(matmul(ones, ones.t()).cast<float>().to_vector(), Each(4096));
  EXPECT_THAT(matmul(ones, ones.slice({0, 1}, all).t()).cast<float>().to_vector(), Each(4096));
  for (const DType type : {DType::float16, DType::bfloat16}) {
    for (const Shape& shape : {Shape{90, 90}, Shape{20, 10, 10}, Shape{50, 3, 3}}) {
      const Array a = round(normal_array(rt(), shape, 1) * 8).cast(type).eval();
      const Array wide = a.cast(DType::float64);
      EXPECT_EQ(matmul(a, a).dtype(), type);
      EXPECT_EQ(gap_between(matmul(a, matrix_transpose(a)),
                            summed_terms(wide, matrix_transpose(wide)).cast(type)),
                0);
    }
  }
}

TEST_P(ArrayProducts, AttentionOverHeadsIsThatOfEachHead) {
  const Array q = normal_array(rt(), {2, 3, 48, 8}, 1);
  const Array k = normal_array(rt(), {2, 3, 48, 8}, 2);
  const Array bias = normal_array(rt(), {48, 48}, 3);
  const auto attend = [&](const Array& queries, const Array& keys) {
    return matmul(softmax(matmul(queries, matrix_transpose(keys)) / 4 + bias), keys);
  };
  const Array together = attend(q, k).eval();
  EXPECT_LT(gap_between(together[{1, 1}], attend(q[{1, 1}], k[{1, 1}])), 1e-14);
  EXPECT_LT(gap_between(together[{0, 2}], attend(q[{0, 2}], k[{0, 2}])), 1e-14);
}

TEST_P(ArrayProducts, ErrorsNameBothOperands) {
  const Array a = zeros(rt(), {2, 3, 4}, DType::int8);
  EXPECT_THAT(failure_of<ShapeError>([&] { return matmul(a, zeros(rt(), {3, 4, 5})); }),
              AllOf(HasSubstr("(2, 3, 4) int8"), HasSubstr("(3, 4, 5) float64")));
  EXPECT_THAT(failure_of<ShapeError>([&] { return matmul(a, a); }), HasSubstr("inner extents"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return vecdot(a, zeros(rt(), {1})); }),
              HasSubstr("differ in length"));
  EXPECT_THAT(failure_of<ShapeError>([&] { return tensordot(a, a, 4); }), HasSubstr("4 axes"));
}

}  // namespace
}  // namespace spillway::test
