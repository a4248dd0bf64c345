#include "network.hpp"

#include <cmath>

namespace lenet {

Network::Network(sw::Runtime& rt, nn::ImageShape image, sw::Index classes) {
  const auto add_layer = [&](sw::Index units, sw::Index inputs) {
    const Matrix noise = rt.random_normal<float>(units, inputs, parameters_.size());
    parameters_.push_back(noise / std::sqrt(inputs));
    parameters_.push_back(rt.zeros<float>(1, units));
  };
  for (const sw::Index filters : {32, 64}) {
    add_layer(filters, image.channels * 5 * 5);
    convolutions_.push_back({.input = image, .filters = filters, .window = 5, .padding = 2});
    pools_.push_back({.input = convolutions_.back().output(), .window = 2});
    image = pools_.back().output();
  }
  add_layer(512, image.cells());
  add_layer(classes, 512);
  for (const Matrix& parameter : parameters_) {
    velocities_.push_back(rt.zeros<float>(parameter.rows(), parameter.cols()));
  }
  eval(parameters_);
  eval(velocities_);
}

Network::Activations Network::forward(const Matrix& images) const {
  Activations seen;
  seen.inputs[0] = images;
  for (std::size_t i = 0; i < 2; ++i) {
    seen.convolved[i] = nn::conv2d(seen.inputs[i], weights(i), convolutions_[i]);
    // Bias and ReLU commute with a maximum, and after it they have a quarter of the cells.
    seen.inputs[i + 1] =
        nn::relu(nn::add_bias(nn::max_pool2d(seen.convolved[i], pools_[i]), bias(i))).eval();
  }
  seen.inputs[3] = nn::relu(nn::add_bias(matmul(seen.inputs[2], weights(2).t()), bias(2))).eval();
  seen.logits = nn::add_bias(matmul(seen.inputs[3], weights(3).t()), bias(3));
  return seen;
}

std::vector<Matrix> Network::backward(const Activations& seen, const Labels& labels) const {
  std::vector<Matrix> gradients(parameters_.size());
  Matrix dy = nn::softmax_cross_entropy_backward(seen.logits, labels);
  for (std::size_t i = layer_count; i-- > 0;) {
    const Matrix& x = seen.inputs[i];
    gradients[2 * i + 1] = nn::bias_backward(dy, bias(i).cols());
    eval(dy, gradients[2 * i + 1]);
    if (i >= 2) {
      gradients[2 * i] = matmul(dy.t(), x);
      dy = nn::relu_backward(matmul(dy, weights(i)), x);
    } else {
      dy = nn::max_pool2d_backward(dy, seen.convolved[i], pools_[i]);
      gradients[2 * i] = nn::conv2d_backward_filter(dy, x, convolutions_[i]);
      if (i > 0)
        dy = nn::relu_backward(nn::conv2d_backward_data(dy, weights(i), convolutions_[i]), x);
    }
  }
  return gradients;
}

Matrix Network::train(const Matrix& images, const Labels& labels, float rate) {
  constexpr float momentum = 0.9F;
  const Activations seen = forward(images);
  const std::vector<Matrix> gradients = backward(seen, labels);
  std::vector<Matrix> changed;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    velocities_[i] = momentum * velocities_[i] + gradients[i];
    parameters_[i] -= rate * (gradients[i] + momentum * velocities_[i]);
    changed.insert(changed.end(), {velocities_[i], parameters_[i]});
  }
  eval(changed);
  return nn::softmax_cross_entropy(seen.logits, labels);
}

}  // namespace lenet
