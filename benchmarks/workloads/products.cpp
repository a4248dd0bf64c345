#include "workloads/products.hpp"

#include "reference.hpp"

namespace bench {

template <sw::Real T>
Problem<T> gram(sw::Runtime& rt, Shape shape) {
  const auto X = rt.random_normal<T>(shape.rows, shape.cols, 1).eval();
  const auto start = [=] { return Results<T>{matmul(X.t(), X).eval()}; };
  const auto error = [=](const Results<T>& got) {
    const Vector probe = random_probe(shape.cols);
    return relative_error(times(got[0], probe), gram_times(X, probe), root(shape.rows));
  };
  return {start, error, shape.rows + shape.cols};
}

template <sw::Real T>
Problem<T> gemm(sw::Runtime& rt, Shape shape) {
  const auto A = rt.random_normal<T>(shape.rows, shape.cols, 1).eval();
  const auto B = rt.random_normal<T>(shape.cols, shape.cols, 2).eval();
  const auto start = [=] { return Results<T>{matmul(A, B).eval()}; };
  const auto error = [=](const Results<T>& got) {
    const Vector probe = random_probe(shape.cols);
    return relative_error(times(got[0], probe), times(A, times(B, probe)), root(shape.cols));
  };
  return {start, error, shape.cols};
}

template Problem<float> gram<float>(sw::Runtime&, Shape);
template Problem<double> gram<double>(sw::Runtime&, Shape);
template Problem<float> gemm<float>(sw::Runtime&, Shape);
template Problem<double> gemm<double>(sw::Runtime&, Shape);

}  // namespace bench
