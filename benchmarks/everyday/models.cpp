// Steps of fitting linear models.
#include "everyday/program.hpp"

namespace bench::everyday {

// The gradient of multinomial regression, and one product with its Hessian.
Run mlogreg10(const Inputs& in) {
  const Index n = in.tall(2'000'000);
  constexpr Index d = 256;
  constexpr Index k = 10;
  const Doubles X = in.uniform<double>(n, d, 1);
  const Doubles B = in.uniform<double>(d, k, 2, -0.1, 0.1);
  const Doubles Y = sw::one_hot<double>(in.integers(n, k, 3), k).to_dense().eval();
  return [=] {
    const Doubles P = softmax(matmul(X, B)).eval();  // A solver keeps it for all its inner steps.
    const Doubles G = matmul(X.t(), P - Y) / n + 1e-3 * B;
    const Doubles V = -G;
    const Doubles Q = P * matmul(X, V);
    const Doubles curved = matmul(X.t(), Q - P * sum(Q, sw::per_row)) / n + 1e-3 * V;
    return stored(G, curved);
  };
}

// Poisson regression, with the log link.
Run glm_irls(const Inputs& in) {
  const Index n = in.tall(2'000'000, 1024);
  constexpr Index d = 256;
  const Doubles X = in.uniform<double>(n, d, 1);
  const Doubles beta = in.uniform<double>(d, 1, 2, -0.05, 0.05);
  const Doubles y = in.integers(n, 4, 3).cast<double>().eval();
  return [=] {
    const Doubles eta = matmul(X, beta);
    const Doubles mu = exp(eta);
    const Doubles z = eta + (y - mu) / mu;
    return stored(solve(matmul(X.t(), mu * X), matmul(X.t(), mu * z)));
  };
}

// Logistic regression in shuffled batches.
Run sgd_epoch(const Inputs& in) {
  constexpr Index batch = 4096;
  constexpr Index d = 256;
  const Index n = in.tall(256, 2) * batch;
  const Floats X = in.uniform<float>(n, d, 1);
  const Floats y = (matmul(X, in.uniform<float>(d, 1, 2)) > 0).eval();
  const Doubles keys = in.uniform<double>(n, 1, 3);
  return [=] {
    const Indices order = argsort(keys);  // A shuffle that a peer can repeat.
    Floats w = in.rt().zeros<float>(d, 1);
    for (Index first = 0; first < n; first += batch) {
      const Indices chosen = order.slice({first, first + batch});
      const Floats examples = take_rows(X, chosen);
      const Floats yb = take_rows(y, chosen);
      w -= (0.5F / batch) * matmul(examples.t(), sigmoid(matmul(examples, w)) - yb);
    }
    return stored(w);
  };
}

}  // namespace bench::everyday
