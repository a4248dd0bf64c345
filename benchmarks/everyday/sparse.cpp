// Products with sparse matrices.
#include <spillway/nn.hpp>

#include "everyday/program.hpp"

namespace bench::everyday {

// Three steps of conjugate gradients for one factor of alternating least squares.
Run als_cg(const Inputs& in) {
  const Index m = in.tall(400'000);
  const Index n = in.tall(100'000);
  constexpr Index rank = 32;
  const Floats X = in.scattered<float>(m, n, 40, 1, 1, 5);
  const Floats W = (X != 0).eval();
  const Floats start = in.uniform<float>(m, rank, 3, 0, 0.5);
  const Floats V = in.uniform<float>(n, rank, 4, 0, 0.5);
  return [=] {
    Floats U = start;
    Floats R = -(matmul(W * matmul(U, V.t()) - X, V) + 0.1F * U);
    Floats S = R;
    Floats rr = sum(R * R);
    for (int i = 0; i < 3; ++i) {
      const Floats curved = matmul(W * matmul(S, V.t()), V) + 0.1F * S;
      const Floats alpha = rr / sum(S * curved);
      U += alpha * S;
      R -= alpha * curved;
      const Floats next = sum(R * R);
      S = R + next / rr * S;
      rr = next;
      eval(U, R, S, rr);
    }
    return stored(U, rr);
  };
}

Run gcn_layer(const Inputs& in) {
  const Index n = in.tall(1'000'000);
  const Floats A = in.scattered<float>(n, n, 16, 1, 0.01, 0.1);
  const Floats H = in.uniform<float>(n, 128, 3);
  const Floats W = in.uniform<float>(128, 128, 4);
  return [=] { return stored(sw::nn::relu(matmul(A, matmul(H, W)))); };
}

Run spgemm(const Inputs& in) {
  const Index n = in.tall(250'000);
  const Doubles A = in.scattered<double>(n, n, 12, 1, 0.1, 1);
  const Doubles B = in.scattered<double>(n, n, 12, 3, 0.1, 1);
  return [=] { return stored(matmul(A, B)); };
}

}  // namespace bench::everyday
