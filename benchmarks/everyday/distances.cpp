// Programs that reduce a matrix of distances far larger than their inputs.
#include "everyday/program.hpp"

namespace bench::everyday {

Run knn(const Inputs& in) {
  const Floats Q = in.uniform<float>(in.side(2048), 128, 1);
  const Floats X = in.uniform<float>(in.side(131072), 128, 2);
  return [=] {
    const Floats distance = sum(X * X, sw::per_row).t() - 2 * matmul(Q, X.t());
    return stored(smallest(distance, 10, sw::per_row).positions);
  };
}

// The kernel matrix would take 16 GiB.
Run rbf_matvec(const Inputs& in) {
  const Index n = in.side(65536);
  const Floats X = in.uniform<float>(n, 32, 1);
  const Floats v = in.uniform<float>(n, 1, 2);
  return [=] {
    const Floats squares = sum(X * X, sw::per_row);
    return stored(matmul(exp(-0.1F * (squares + squares.t() - 2 * matmul(X, X.t()))), v));
  };
}

Run kmeans1024(const Inputs& in) {
  const Index n = in.tall(1'000'000, 2048);
  constexpr Index k = 1024;
  const Floats X = in.uniform<float>(n, 128, 1);
  const Floats C = in.uniform<float>(k, 128, 2);
  return [=] {
    const Indices labels =
        argmin(sum(C * C, sw::per_row).t() - 2 * matmul(X, C.t()), sw::per_row).eval();
    const Floats sizes = sum_by_group(in.rt().full<float>(n, 1, 1), labels, k);
    return stored(where(sizes > 0, sum_by_group(X, labels, k) / sizes, C));
  };
}

}  // namespace bench::everyday
