#include <cblas.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <iterator>
#include <thread>
#include <vector>

#include "kernels/machine/cpu_blas.hpp"

namespace spillway::kernels::cpu {
namespace {

TEST(BlasThreads, ACallFromANewThreadStartsNoOthers) {
  if (openblas_get_parallel() != OPENBLAS_OPENMP) GTEST_SKIP() << "needs OpenBLAS with OpenMP";
  const auto thread_count = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const BlasSession session;
  std::jthread([&] {
    constexpr int side = 400;
    const std::vector<double> ones(std::size_t{side} * side, 1);
    std::vector<double> product(ones.size());
    const auto before = thread_count();
    const BlasTurn turn;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, side, side, side, 1, ones.data(), side,
                ones.data(), side, 0, product.data(), side);
    EXPECT_EQ(product.back(), side);
    EXPECT_LE(thread_count(), before);
  }).join();
}

}  // namespace
}  // namespace spillway::kernels::cpu
