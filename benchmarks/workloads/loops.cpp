#include "workloads/loops.hpp"

#include <numeric>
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
  const auto error = [=](const Results<T>& got) {
    const Vector targets = to_host(y);
    Vector errors(shape.count);
    for_each_index(shape.count, [&](Index fit) {
      const Vector weights = to_host(got.at(fit));
      Vector left = weights;
      Vector right(shape.cols);
      for_each_row(X, rows_of(fit), [&](Index i, std::span<const T> row) {
        add_scaled(left, dot(row, weights), row);
        add_scaled(right, targets[i], row);
      });
      errors[fit] = relative_error(left, right, root(shape.rows));
    });
    return std::accumulate(errors.begin(), errors.end(), 0.0, worse);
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
