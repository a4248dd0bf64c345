// Parts of neural networks.
#include <cmath>
#include <spillway/nn.hpp>

#include "everyday/program.hpp"

namespace bench::everyday {

Run softmax_1k(const Inputs& in) {
  const Floats X = in.uniform<float>(in.tall(500'000), 1000, 1, -4, 4);
  return [=] { return stored(softmax(X)); };
}

Run layer_norm(const Inputs& in) {
  constexpr Index d = 768;
  const Floats X = in.uniform<float>(in.tall(800'000), d, 1, -1, 3);
  const Floats gain = in.uniform<float>(1, d, 2, 0.5, 1.5);
  const Floats bias = in.uniform<float>(1, d, 3);
  return [=] {
    return stored((X - mean(X, sw::per_row)) / sqrt(var(X, sw::per_row) + 1e-5F) * gain + bias);
  };
}

Run attention(const Inputs& in) {
  const Index n = in.side(16384);
  const Floats Q = in.uniform<float>(n, 128, 1, -2, 2);
  const Floats K = in.uniform<float>(n, 128, 2, -2, 2);
  const Floats V = in.uniform<float>(n, 128, 3);
  return [=] { return stored(matmul(softmax(matmul(Q, K.t()) * (1 / std::sqrt(128.0F))), V)); };
}

// A step of training, with the backward pass written out. Each run goes on from the last.
Run mlp(const Inputs& in) {
  const Index n = in.tall(8192);
  constexpr Index features = 784;
  constexpr Index hidden = 2048;
  constexpr Index classes = 10;
  const Floats X = in.uniform<float>(n, features, 1);
  const Indices labels = in.integers(n, classes, 2);
  const auto start = [&](Index rows, Index cols, int seed) {
    return in.uniform<float>(rows, cols, seed, -0.05, 0.05);
  };
  Floats w1 = start(features, hidden, 3);
  Floats w2 = start(hidden, hidden, 4);
  Floats w3 = start(hidden, classes, 5);
  Floats b1 = start(1, hidden, 6);
  Floats b2 = start(1, hidden, 7);
  Floats b3 = start(1, classes, 8);
  return [=]() mutable {
    const Floats h1 = sw::nn::relu(matmul(X, w1) + b1);
    const Floats h2 = sw::nn::relu(matmul(h1, w2) + b2);
    const Floats logits = matmul(h2, w3) + b3;
    const Floats loss = sw::nn::softmax_cross_entropy(logits, labels);
    const Floats d3 = sw::nn::softmax_cross_entropy_backward(logits, labels);
    const Floats d2 = sw::nn::relu_backward(matmul(d3, w3.t()), h2);
    const Floats d1 = sw::nn::relu_backward(matmul(d2, w2.t()), h1);
    constexpr float rate = 0.1F;
    w1 -= rate * matmul(X.t(), d1);
    w2 -= rate * matmul(h1.t(), d2);
    w3 -= rate * matmul(h2.t(), d3);
    b1 -= rate * sum(d1, sw::per_col);
    b2 -= rate * sum(d2, sw::per_col);
    b3 -= rate * sum(d3, sw::per_col);
    return stored(loss, w1, w2, w3, b1, b2, b3);
  };
}

}  // namespace bench::everyday
