// Sums of `float` run in `double` in every form. Each line of cells starts with 2^40 and ends with
// its negative, so a partial sum that is rounded to `float` anywhere loses all the ones between.
#include <spillway/nn.hpp>
#include <vector>

#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

SPILLWAY_SUITE(FloatSums, all_configurations());

using Floats = Matrix<float>;

/// Longer than a chunk on either back end, and than several panels of tiny blocks.
constexpr Index sum_length = 5000;
constexpr Cell sum_of_line = sum_length - 2;

Floats cancelling_columns(Runtime& runtime, Index cols) {
  HostMatrix cells(sum_length, cols, 1);
  for (Index col = 0; col < cols; ++col) {
    cells(0, col) = 0x1p40;
    cells(sum_length - 1, col) = -0x1p40;
  }
  return upload<float>(runtime, cells);
}

TEST_P(FloatSums, Reductions) {
  const Floats dense = cancelling_columns(rt(), 3);
  for (const Floats& x : {dense, dense.to_sparse(), dense.t().to_sparse().t()}) {
    EXPECT_EQ(sum(x).item(), 3 * sum_of_line);
    EXPECT_TRUE(matches(sum(x, per_col), HostMatrix(1, 3, sum_of_line)));
    EXPECT_TRUE(matches(sum(x.t(), per_row), HostMatrix(3, 1, sum_of_line)));
    const auto average = static_cast<float>(sum_of_line / sum_length);
    EXPECT_EQ(mean(x).item(), average);
    EXPECT_TRUE(matches(mean(x, per_col), HostMatrix(1, 3, average)));
    EXPECT_EQ(cumsum(x, per_col).at(sum_length - 1, 2), sum_of_line);
  }
}

TEST_P(FloatSums, AMeanIsFiniteWhereItsSumIsNot) {
  const Floats x = rt().full<float>(700, 2, 3e38F).to_sparse();
  EXPECT_EQ(mean(x).item(), 3e38F);
  EXPECT_TRUE(matches(mean(x, per_col), HostMatrix(1, 2, 3e38F)));
}

TEST_P(FloatSums, ProductsWithAVector) {
  const Floats dense = cancelling_columns(rt(), 3);
  const Floats ones = rt().full<float>(sum_length, 1, 1);
  for (const Floats& x : {dense, dense.to_sparse()}) {
    for (const Floats& vector : {ones, ones.to_sparse()}) {
      EXPECT_TRUE(matches(matmul(x.t(), vector), HostMatrix(3, 1, sum_of_line)));
      EXPECT_TRUE(matches(matmul(vector.t(), x), HostMatrix(1, 3, sum_of_line)));
    }
  }
}

// From 16 columns on, these go through the BLAS.
TEST_P(FloatSums, ProductsWithASparseMatrix) {
  for (const Index width : {9, 16}) {
    const Floats x = cancelling_columns(rt(), width);
    const Floats ones = rt().full<float>(width, sum_length, 1).to_sparse();
    const HostMatrix wanted(width, width, sum_of_line);
    EXPECT_TRUE(matches(matmul(ones, x), wanted));
    EXPECT_TRUE(matches(matmul(x.t(), ones.t()), wanted));
    if (width == 16) {
      EXPECT_TRUE(matches(matmul(ones, x.to_sparse()), wanted));
    }
  }
}

TEST_P(FloatSums, SampledProducts) {
  constexpr Index n = 4096;
  const Floats terms = rt().from_rows<float>({{1e8F, 1, 1, 1, -1e8F}});
  const Floats left = rt().zeros<float>(n, 1) + terms;
  const auto indices = rt().arange<Index>(n);
  const Floats sampled = from_coo(n, n, indices, indices, rt().full<float>(n, 1, 1)) *
                         matmul(left, rt().full<float>(terms.cols(), n, 1));
  EXPECT_EQ(sum(sampled).item(), 3 * n);
}

TEST_P(FloatSums, AnyNumberOfGroups) {
  const Floats dense = cancelling_columns(rt(), 2);
  for (const Index count : {1, 192, 193, 3000}) {
    const auto groups = rt().full<Index>(sum_length, 1, count - 1);
    HostMatrix wanted(count, 2);
    wanted(count - 1, 0) = wanted(count - 1, 1) = sum_of_line;
    EXPECT_TRUE(matches(sum_by_group(dense, groups, count), wanted)) << count;
    EXPECT_TRUE(matches(sum_by_group(dense.to_sparse(), groups, count), wanted)) << count;
  }
}

TEST_P(FloatSums, DuplicateEntries) {
  const Floats values = cancelling_columns(rt(), 1);
  const auto places = rt().full<Index>(sum_length, 1, 1);
  const HostMatrix wanted = table({{0, 0}, {0, sum_of_line}});
  EXPECT_TRUE(matches(from_coo(2, 2, places, places, values), wanted));
  const std::vector<Index> offsets{0, 0, sum_length};
  EXPECT_TRUE(
      matches(rt().from_csr<float>(2, 2, offsets, places.to_vector(), values.to_vector()), wanted));
}

TEST_P(FloatSums, Channels) {
  const Floats images = reshape(cancelling_columns(rt(), 1), 50, 100);
  EXPECT_EQ(nn::bias_backward(images, 1).item(), sum_of_line);
  const Floats one = rt().full<float>(1, 1, 1);
  const Floats zero = rt().zeros<float>(1, 1);
  const auto average = static_cast<float>(sum_of_line / sum_length);
  EXPECT_FLOAT_EQ(nn::batch_norm(images, one, zero).statistics.mean.item(), average);
  EXPECT_EQ(nn::batch_norm_inference_backward(images, images, one, {zero, one}).shift.item(),
            sum_of_line);
  const nn::Pool2d whole_image{.input = {1, 50, 100}, .window = {50, 100}};
  EXPECT_EQ(nn::average_pool2d(reshape(images, 1, sum_length), whole_image).item(), average);
}

TEST_P(FloatSums, OneIterationsAdditionsToACollector) {
  Collector total(rt().zeros<float>(1, 1));
  rt().parfor(0, 2, [&](Index /*i*/) {
    for (const float term : {0x1p40F, 1.0F, 1.0F, -0x1p40F}) total.add(rt().full(1, 1, term));
  });
  EXPECT_EQ(total.result().item(), 4);
}

SPILLWAY_SUITE(LongFloatSums, default_block_configurations());

TEST_P(LongFloatSums, AMillionTenths) {
  constexpr Index count = 1'000'000;
  const Floats tenths = rt().full<float>(count, 1, 0.1F).to_sparse();
  const auto groups = rt().zeros<Index>(count, 1);
  EXPECT_EQ(sum(tenths, per_col).item(), 100'000);
  EXPECT_EQ(matmul(tenths.t(), rt().full<float>(count, 1, 1)).item(), 100'000);
  EXPECT_EQ(sum_by_group(tenths, groups, 1).item(), 100'000);
  EXPECT_EQ(sum_by_group(tenths.to_dense(), groups, 500).at(0, 0), 100'000);
}

}  // namespace
}  // namespace spillway::test
