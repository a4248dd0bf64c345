#pragma once

#include <spillway/spillway.hpp>
#include <vector>

#include "kernels/product/method.hpp"
#include "tests/support/fixture.hpp"

namespace spillway::test {

/// Whether those devices have kernels of Spillway's own for large products. Only some cards do.
[[nodiscard]] inline bool has_own_products(const Options& options) {
  const device::ContextPool pool(options.devices.value_or("cpu"), 1);
  return kernels::product_method_of(pool) != kernels::ProductMethod::library;
}

inline std::vector<Configuration> with_ragged_blocks() {
  std::vector<Configuration> configurations = back_ends();
  for (Configuration& its : configurations) {
    its.options.block_size = its.name == "cpu" ? 16_KiB : 4_MiB;
    its.options.split = 2;
  }
  return configurations;
}

/// From -4 to 3, so that sums of their products are exact in any order.
template <Real T>
Matrix<T> whole_numbers(Runtime& rt, Index rows, Index cols, std::uint64_t seed) {
  return (floor(rt.random_uniform<T>(rows, cols, seed) * 8) - 4).eval();
}

/// Two NaN count as equal.
template <Element T>
Index differing(const Matrix<T>& got, const Matrix<T>& wanted) {
  const Matrix<T> a = got.eval();
  const Matrix<T> b = wanted.eval();
  return where(a == a, a != b, b == b).nnz();
}

/// Whether it has the right products with a vector, which take no such kernel.
template <Real T>
bool is_product_of(Runtime& rt, const Matrix<T>& product, const Matrix<T>& a, const Matrix<T>& b) {
  const auto wide = [](const Matrix<T>& m) { return m.template cast<double>(); };
  const auto probe = floor(rt.random_uniform<double>(b.cols(), 1, 9) * 1000 + 1).eval();
  return differing(matmul(wide(product), probe), matmul(wide(a), matmul(wide(b), probe).eval())) ==
         0;
}

}  // namespace spillway::test
