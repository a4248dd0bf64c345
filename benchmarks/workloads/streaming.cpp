#include "workloads/streaming.hpp"

#include <cmath>
#include <cstddef>

#include "reference.hpp"

namespace bench {
namespace {

// Scaled so that its product with a row of standard normal cells is standard normal too.
template <sw::Real T>
sw::Matrix<T> random_weights(sw::Runtime& rt, Index count) {
  return (rt.random_normal<T>(count, 1, 2) / root(count)).eval();
}

}  // namespace

template <sw::Real T>
Problem<T> ridge(sw::Runtime& rt, Shape shape) {
  const auto X = rt.random_normal<T>(shape.rows, shape.cols, 1).eval();
  const auto p = random_weights<T>(rt, shape.cols);
  const auto start = [=] { return Results<T>{matmul(X.t(), matmul(X, p)).eval()}; };
  const auto error = [=, &rt](const Results<T>& got) {
    return relative_error(to_host(got[0]), gram_times(rt, X, to_host(p)), root(shape.rows));
  };
  return {start, error, shape.rows + shape.cols};
}

template <sw::Real T>
Problem<T> logistic(sw::Runtime& rt, Shape shape) {
  const auto X = rt.random_normal<T>(shape.rows, shape.cols, 1).eval();
  const auto w = random_weights<T>(rt, shape.cols);
  const auto y = (rt.random_uniform<T>(shape.rows, 1, 3) < 0.5).eval();
  const auto start = [=] { return Results<T>{matmul(X.t(), sigmoid(matmul(X, w)) - y).eval()}; };
  const auto error = [=, &rt](const Results<T>& got) {
    const Vector weights = to_host(w);
    const auto add = [&](Vector& sums, Index /*i*/, std::span<const T> row,
                         std::span<const T> label) {
      add_scaled(sums, 1 / (1 + std::exp(-dot(row, weights))) - label[0], row);
    };
    const Vector expected = sum_over_rows(rt, shape.cols, add, X, y);
    return relative_error(to_host(got[0]), expected, root(shape.rows));
  };
  return {start, error, shape.rows + shape.cols};
}

template <sw::Real T>
Problem<T> moments(sw::Runtime& rt, Shape shape) {
  const auto X = rt.random_normal<T>(shape.rows, shape.cols, 1).eval();
  const auto start = [=] {
    const auto m = mean(X, sw::per_col);
    const auto v = var(X, sw::per_col);
    eval(m, v);
    return Results<T>{m, v};
  };
  const auto error = [=, &rt](const Results<T>& got) {
    const Index cols = shape.cols;
    const auto add = [&](Vector& sums, Index /*i*/, std::span<const T> row) {
      for (Index j = 0; j < cols; ++j) {
        const double cell = row[j];
        sums[j] += cell;
        sums[cols + j] += cell * cell;
      }
    };
    const Vector powers = sum_over_rows(rt, 2 * cols, add, X);
    // The means are near 0, so the textbook formula loses nothing.
    const auto n = static_cast<double>(shape.rows);
    Vector means(cols);
    Vector variances(cols);
    for (Index j = 0; j < cols; ++j) {
      means[j] = powers[j] / n;
      variances[j] = powers[cols + j] / n - means[j] * means[j];
    }
    return worse(relative_error(to_host(got[0]), means, 1 / root(shape.rows)),
                 relative_error(to_host(got[1]), variances, 1));
  };
  return {start, error, shape.rows};
}

template <sw::Real T>
Problem<T> fused(sw::Runtime& rt, Shape shape) {
  const auto A = rt.random_normal<T>(shape.rows, shape.cols, 1).eval();
  const auto B = rt.random_normal<T>(shape.rows, shape.cols, 2).eval();
  const auto C = rt.random_normal<T>(shape.rows, shape.cols, 3).eval();
  const auto start = [=] { return Results<T>{sum(exp(-A * A) * B + C).eval()}; };
  const Index cells = shape.rows * shape.cols;
  const auto error = [=, &rt](const Results<T>& got) {
    const auto add = [](Vector& sums, Index /*i*/, std::span<const T> a, std::span<const T> b,
                        std::span<const T> c) {
      double total = 0;
      for (std::size_t j = 0; j < a.size(); ++j) {
        const double cell = a[j];
        total += std::exp(-cell * cell) * b[j] + c[j];
      }
      sums[0] += total;
    };
    const Vector expected = sum_over_rows(rt, 1, add, A, B, C);
    return relative_error(to_host(got[0]), expected, root(cells));
  };
  return {start, error, cells};
}

template Problem<float> ridge<float>(sw::Runtime&, Shape);
template Problem<double> ridge<double>(sw::Runtime&, Shape);
template Problem<float> logistic<float>(sw::Runtime&, Shape);
template Problem<double> logistic<double>(sw::Runtime&, Shape);
template Problem<float> moments<float>(sw::Runtime&, Shape);
template Problem<double> moments<double>(sw::Runtime&, Shape);
template Problem<float> fused<float>(sw::Runtime&, Shape);
template Problem<double> fused<double>(sw::Runtime&, Shape);

}  // namespace bench
