#include "workloads/loops.hpp"

#include <tuple>

#include "reference.hpp"

namespace bench {

template <sw::Real T>
Problem<T> parfor(sw::Runtime& rt, Shape shape) {
  const auto X = rt.random_normal<T>(shape.count * shape.rows, shape.cols, 1).eval();
  const auto y = rt.random_normal<T>(shape.count * shape.rows, 1, 2).eval();
  const auto penalty = rt.identity<T>(shape.cols).eval();
  const auto rows_of = [=](Index fit) {
    return sw::Range{fit * shape.rows, (fit + 1) * shape.rows};
  };
  const auto start = [=, &rt] {
    return rt.parfor_map(0, shape.count, [&](Index fit) {
      const auto part = X.slice(rows_of(fit));
      return solve(matmul(part.t(), part) + penalty, matmul(part.t(), y.slice(rows_of(fit))));
    });
  };
  // Each fit must satisfy its own normal equations.
  const auto error = [=, &rt](const Results<T>& got) {
    const Index cols = shape.cols;
    const Vector weights = to_host(sw::vstack(got));
    const auto of_fit = [&](auto& all, Index fit) {
      return std::span{all}.subspan(fit * cols, cols);
    };
    // The left sides of all fits, then their right sides.
    const auto add = [&](Vector& sums, Index i, std::span<const T> row, std::span<const T> target) {
      const Index fit = i / shape.rows;
      add_scaled(of_fit(sums, fit), dot(row, of_fit(weights, fit)), row);
      add_scaled(of_fit(sums, shape.count + fit), target[0], row);
    };
    Vector sides = sum_over_rows(rt, 2 * shape.count * cols, add, X, y);
    add_scaled<double>(sides, 1, weights);
    double worst = 0;
    for (Index fit = 0; fit < shape.count; ++fit) {
      worst = worse(worst, relative_error(of_fit(sides, fit), of_fit(sides, shape.count + fit),
                                          root(shape.rows)));
    }
    return worst;
  };
  return {start, error, shape.rows + shape.cols * shape.cols};
}

template <sw::Real T>
Problem<T> tiny(sw::Runtime& rt, Shape shape) {
  const auto first = rt.random_normal<T>(shape.rows, shape.cols, 1).eval();
  const auto start = [=] {
    auto x = first;
    for (Index step = 0; step < shape.count; ++step) x = x + 1;
    std::ignore = x.to_vector();
    return Results<T>{x};
  };
  const auto error = [=](const Results<T>& got) {
    Vector expected = to_host(first);
    for (double& cell : expected) cell += static_cast<double>(shape.count);
    return relative_error(to_host(got[0]), expected, 1);
  };
  return {start, error, shape.count};
}

template Problem<float> parfor<float>(sw::Runtime&, Shape);
template Problem<double> parfor<double>(sw::Runtime&, Shape);
template Problem<float> tiny<float>(sw::Runtime&, Shape);
template Problem<double> tiny<double>(sw::Runtime&, Shape);

}  // namespace bench
