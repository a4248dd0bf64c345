// Products large enough for the kernel that replaces cuBLAS on some cards.
#include <gtest/gtest.h>

#include <limits>
#include <spillway/spillway.hpp>

#include "tests/support/gpu.hpp"

namespace spillway::test {
namespace {

/// Whole numbers from -8 to 7, whose sums are exact in either type and in any order.
Matrix<double> small_integers(Runtime& rt, Index rows, Index cols, std::uint64_t seed) {
  return (floor(rt.random_uniform<double>(rows, cols, seed) * 16) - 8).eval();
}

Index wrong_cells(const Matrix<double>& a, const Matrix<double>& b) {
  return (matmul(a, b).eval() != matmul(a.cast<float>(), b.cast<float>()).cast<double>()).nnz();
}

// Blocks of 2048 x 2048 give the kernel whole tiles, ragged ones and a k that is no multiple of 16.
TEST(GpuLargeProduct, IsExactOnIntegers) {
  SPILLWAY_REQUIRE_GPU();
  Runtime rt({.devices = "cuda:0", .device_memory = 4_GiB, .block_size = 32_MiB});
  const Index m = 3 * 2048 - 21;
  const Index n = 3 * 2048 - 10;
  const Index k = 2 * 2048 + 1030;
  const auto b = small_integers(rt, k, n, 1);
  const auto a = small_integers(rt, m, k, 2);
  EXPECT_EQ(wrong_cells(a, b), 0);
  EXPECT_EQ(wrong_cells(small_integers(rt, k, m + 1, 3).t(), b), 0);
  for (const Index skipped : {1, 2}) {  // The first leaves the operands unaligned.
    const Range rest{skipped, k};
    EXPECT_EQ(wrong_cells(a.slice(all, rest), b.slice(rest, {2, n})), 0) << skipped;
  }
}

TEST(GpuLargeProduct, IgnoresCellsBesideASlice) {
  SPILLWAY_REQUIRE_GPU();
  Runtime rt({.devices = "cuda:0", .device_memory = 4_GiB, .block_size = 32_MiB});
  const Index side = 3 * 2048;
  const Range kept{0, side - 6};
  const auto poison = rt.full<double>(1, 1, std::numeric_limits<double>::quiet_NaN());
  auto a = small_integers(rt, side, side, 1);
  a.set({kept.end, side}, all, poison);
  a.set(all, {kept.end, side}, poison);
  const auto inner = a.eval().slice(kept, kept);
  EXPECT_EQ(wrong_cells(inner, inner), 0);
  EXPECT_EQ(wrong_cells(inner.t(), inner), 0);
}

}  // namespace
}  // namespace spillway::test
