// Matrices large enough to fill a kernel's grid, overflow a `float` sum or need 64-bit positions.
#include <algorithm>
#include <cstdint>
#include <string>
#include <tuple>

#include "tests/support/fixture.hpp"
#include "tests/support/gpu.hpp"

namespace spillway::test {
namespace {

// Kernels lay out their threads by a block's width. These lie on and beside the likely edges.
class Widths : public RuntimeFixture,
               public testing::WithParamInterface<std::tuple<Configuration, Index>> {
 protected:
  [[nodiscard]] Options options() const override { return std::get<0>(GetParam()).options; }
  [[nodiscard]] static Index cols() { return std::get<1>(GetParam()); }

  // An odd height. Filling a GPU takes thousands of rows, however wide they are.
  [[nodiscard]] Index rows() const {
    const Index fewest = on_gpu() ? 2051 : 67;
    return std::max(fewest, 100'000 / cols() / 2 * 2 + 1);
  }
};

INSTANTIATE_TEST_SUITE_P(Api, Widths,
                         testing::Combine(testing::ValuesIn(default_block_configurations()),
                                          testing::Values<Index>(1, 2, 3, 17, 64, 100, 256, 257,
                                                                 784, 1001, 4096, 5000)),
                         [](const testing::TestParamInfo<Widths::ParamType>& test) {
                           return std::get<0>(test.param).name + "_width" +
                                  std::to_string(std::get<1>(test.param));
                         });

TEST_P(Widths, Broadcasting) {
  const HostMatrix x = random_integers(rows(), cols(), Seed{1}, -99, 99);
  const HostMatrix row = numbered(1, cols());
  const HostMatrix column = random_integers(rows(), 1, Seed{2});
  EXPECT_TRUE(
      matches((upload<float>(x) - upload<float>(row)) * upload<float>(column), (x - row) * column));
}

TEST_P(Widths, Reductions) {
  const HostMatrix host = random_integers(rows(), cols(), Seed{3}, -999, 999);
  const Matrix<double> x = upload(host);
  for (const Axis axis : {Axis::whole, per_row, per_col}) {
    SCOPED_TRACE(static_cast<int>(axis));
    const Matrix<double> total = sum(x, axis);
    const Matrix<double> spread = var(x, axis);
    const Matrix<Index> position = argmax(x, axis);
    eval(total, spread, position);
    EXPECT_TRUE(matches(total, reference::sum(host, axis)));
    EXPECT_TRUE(matches(position, reference::argmax(host, axis)));
    EXPECT_TRUE(matches(spread, reference::var(host, axis),
                        rounding_tolerance<double>(reference::reduced_length(host, axis), 4e6)));
  }
}

TEST_P(Widths, ProductsWithVectors) {
  const HostMatrix host = random_integers(rows(), cols(), Seed{4});
  const HostMatrix right = random_integers(cols(), 1, Seed{5});
  const HostMatrix left = random_integers(1, rows(), Seed{6});
  const Matrix<float> x = upload<float>(host);
  EXPECT_TRUE(matches(matmul(x, upload<float>(right)), reference::matmul(host, right)));
  EXPECT_TRUE(matches(matmul(upload<float>(left), x), reference::matmul(left, host)));
}

TEST_P(Widths, GradientInOnePass) {
  const HostMatrix host = random_integers(rows(), cols(), Seed{7});
  const HostMatrix w = random_integers(cols(), 1, Seed{8});
  const HostMatrix y = random_integers(rows(), 1, Seed{9});
  const HostMatrix residual = reference::abs(reference::matmul(host, w)) - y;
  const Matrix<double> x = upload(host);
  const Matrix<double> gradient = matmul(x.t(), abs(matmul(x, upload(w))) - upload(y));
  EXPECT_TRUE(matches(gradient.t(), reference::matmul(reference::transpose(residual), host)));
}

TEST_P(Widths, RowReductionsFeedTheirRows) {
  const HostMatrix host = random_integers(rows(), cols(), Seed{10}, -9, 9);
  const Matrix<float> x = upload<float>(host);
  EXPECT_TRUE(matches((x - max(x, per_row)) * sum(x, per_row),
                      (host - reference::max(host, per_row)) * reference::sum(host, per_row)));
}

SPILLWAY_SUITE(LongVectors, default_block_configurations());

TEST_P(LongVectors, TheMeanOfFloatOnesIsExactlyOne) {
  constexpr Index n = 17'825'792;  // A `float` sum of ones stops growing at 2^24.
  const Matrix<float> column = rt().full<float>(n, 1, 1).eval();
  EXPECT_EQ(mean(column, per_col).item(), 1);
  EXPECT_EQ(mean(column).item(), 1);
  EXPECT_EQ(mean(rt().full<float>(1, n, 1).eval(), per_row).item(), 1);
}

TEST(GpuHugeMatrix, PositionsPassTwoToThe31) {
  SPILLWAY_REQUIRE_GPU();
  Runtime runtime({.devices = "cuda:0", .split = 1, .device_memory = 12_GiB});
  constexpr Index n = 46'341;
  Matrix<float> matrix = runtime.zeros<float>(n, n);
  matrix.set({n - 1, n}, {n - 1, n}, runtime.full<float>(1, 1, 1));
  matrix.eval();
  EXPECT_EQ(argmax(matrix).item(), 2'147'488'280);
  EXPECT_EQ(matrix.at(n - 1, n - 1), 1);
  EXPECT_EQ(matrix.nnz(), 1);
  runtime.wait();
  EXPECT_GE(runtime.stats().peak_device_bytes, sizeof(float) * n * n);
}

}  // namespace
}  // namespace spillway::test
