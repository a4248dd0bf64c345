// Arrays of more than two axes, and narrow cells.
#include <cmath>
#include <cstdint>
#include <spillway/array.hpp>

#include "everyday/program.hpp"

namespace bench::everyday {
namespace {

using sw::Array;
using sw::Slice;

Array uniform_array(const Inputs& in, const sw::Shape& shape, int seed, double bound = 1) {
  const Index cols = shape.back();
  const Index rows = zeros(in.rt(), shape).size() / cols;
  return reshape(Array(in.uniform<float>(rows, cols, seed, -bound, bound)), shape);
}

/// With a row for each line along the last axis.
Floats as_matrix(Array array) {
  const Index cols = array.extent(-1);
  return reshape(std::move(array), {-1, cols}).to_matrix<float>();
}

/// The cells of X are whole numbers below 256, so that every type holds the same.
template <class T>
Run ridge_on(const Inputs& in) {
  const auto X = floor(in.uniform<float>(in.tall(4'000'000), 256, 1, 0, 255)).cast<T>().eval();
  const Floats y = in.uniform<float>(X.rows(), 1, 2);
  const Floats w = in.uniform<float>(X.cols(), 1, 3);
  return [=] {
    return stored(matmul(X.template cast<float>().t(), matmul(X.template cast<float>(), w) - y) +
                  0.1 * w);
  };
}

}  // namespace

Run stencil7(const Inputs& in) {
  const Index n = in.edge(512);
  const Array start = uniform_array(in, {n, n, n}, 1);
  return [=] {
    const Slice inner{1, -1};
    const Slice low{0, -2};
    const Slice high{.start = 2};
    Array u = start;
    for (int step = 0; step < 10; ++step) {
      u.set({inner, inner, inner}, 0.25 * u[{inner, inner, inner}] +
                                       0.125 * (u[{low, inner, inner}] + u[{high, inner, inner}] +
                                                u[{inner, low, inner}] + u[{inner, high, inner}] +
                                                u[{inner, inner, low}] + u[{inner, inner, high}]));
    }
    return stored(as_matrix(u));
  };
}

Run attention16(const Inputs& in) {
  const sw::Shape shape{16, in.side(4096), 64};
  const Array q = uniform_array(in, shape, 1, 2);
  const Array k = uniform_array(in, shape, 2, 2);
  const Array v = uniform_array(in, shape, 3);
  return [=] { return stored(as_matrix(matmul(softmax(matmul(q, matrix_transpose(k)) / 8), v))); };
}

// Images go from channels first to channels last.
Run permute4(const Inputs& in) {
  const Array images = uniform_array(in, {in.tall(256, 2), 96, 100, 100}, 1);
  return [=] { return stored(as_matrix(permute_dims(images, {0, 2, 3, 1}))); };
}

Run solves16(const Inputs& in) {
  const Index count = in.tall(100'000);
  const Array a =
      (uniform_array(in, {count, 16, 16}, 1) + 8 * eye(in.rt(), 16, 16, 0, sw::DType::float32))
          .eval();
  const Array b = uniform_array(in, {count, 16}, 2);
  return [=] { return stored(as_matrix(squeeze(solve(a, expand_dims(b, -1)), -1))); };
}

Run gemm_bfloat16(const Inputs& in) {
  const Index n = in.side(8192);
  const auto A = in.uniform<float>(n, n, 1).cast<sw::bfloat16>().eval();
  const auto B = in.uniform<float>(n, n, 2).cast<sw::bfloat16>().eval();
  return [=] { return stored(matmul(A, B)); };
}

Run ridge_float(const Inputs& in) { return ridge_on<float>(in); }
Run ridge_float16(const Inputs& in) { return ridge_on<sw::float16>(in); }
Run ridge_uint8(const Inputs& in) { return ridge_on<std::uint8_t>(in); }

}  // namespace bench::everyday
