// The step is written as in examples/lenet/network.cpp.
#include "workloads/lenet.hpp"

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <spillway/nn.hpp>
#include <stdexcept>

#include "reference.hpp"
#include "workloads/lenet_reference.hpp"

namespace bench {
namespace {

namespace nn = sw::nn;

constexpr double momentum = 0.9;
constexpr double learning_rate = 0.01;

nn::Conv2d convolution_of(const Layer& layer) {
  return {.input = {layer.channels, layer.side, layer.side},
          .filters = layer.units,
          .window = layer.window,
          .padding = layer.window / 2};
}

nn::Pool2d pool_of(const Layer& layer) {
  return {.input = {layer.units, layer.side, layer.side}, .window = 2};
}

template <sw::Real T>
struct Training {
  Layers layers;
  sw::Matrix<T> images;
  sw::Matrix<Index> labels;
  Results<T> parameters{}, velocities{};  // Each layer's weights, then its bias.
};

template <sw::Real T>
Results<T> gradients_of(const Training<T>& training) {
  const auto& [layers, images, labels, parameters, velocities] = training;
  std::array<sw::Matrix<T>, 5> inputs{images};
  std::array<sw::Matrix<T>, 4> products;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    const auto& weights = parameters[2 * i];
    if (!layer.is_dense()) products[i] = nn::conv2d(inputs[i], weights, convolution_of(layer));
    // Bias and ReLU commute with a maximum, and after it they have a quarter of the cells.
    const auto y = nn::add_bias(layer.is_dense() ? matmul(inputs[i], weights.t())
                                                 : nn::max_pool2d(products[i], pool_of(layer)),
                                parameters[2 * i + 1]);
    inputs[i + 1] = i + 1 < layers.size() ? nn::relu(y).eval() : y;
  }

  Results<T> gradients(parameters.size());
  auto dy = nn::softmax_cross_entropy_backward(inputs.back(), labels);
  for (std::size_t i = layers.size(); i-- > 0;) {
    const Layer& layer = layers[i];
    const auto& weights = parameters[2 * i];
    const auto& x = inputs[i];
    gradients[2 * i + 1] = nn::bias_backward(dy, layer.units);
    eval(dy, gradients[2 * i + 1]);
    if (layer.is_dense()) {
      gradients[2 * i] = matmul(dy.t(), x);
      dy = nn::relu_backward(matmul(dy, weights), x);
    } else {
      const nn::Conv2d convolution = convolution_of(layer);
      dy = nn::max_pool2d_backward(dy, products[i], pool_of(layer));
      gradients[2 * i] = nn::conv2d_backward_filter(dy, x, convolution);
      if (i > 0) dy = nn::relu_backward(nn::conv2d_backward_data(dy, weights, convolution), x);
    }
  }
  return gradients;
}

// Each parameter's new velocity, then its new value.
template <sw::Real T>
Results<T> nesterov_step(const Training<T>& training) {
  const Results<T> gradients = gradients_of(training);
  Results<T> changed;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const auto velocity = momentum * training.velocities[i] + gradients[i];
    changed.push_back(velocity);
    changed.push_back(training.parameters[i] -
                      learning_rate * (gradients[i] + momentum * velocity));
  }
  eval(changed);
  return changed;
}

// The length of the error in a change, over the length of that change.
double change_error(const Vector& before, const Vector& after, const Vector& change) {
  double wrong = 0;
  for (std::size_t j = 0; j < change.size(); ++j) {
    wrong += std::pow(after.at(j) - before[j] - change[j], 2);
  }
  return std::sqrt(wrong / dot<double>(change, change));
}

template <sw::Real T>
double training_error(sw::Runtime& rt, const Training<T>& training, const Results<T>& got) {
  Vector all;
  for (const auto& parameter : training.parameters) {
    const Vector cells = to_host(parameter);
    all.insert(all.end(), cells.begin(), cells.end());
  }
  const auto add = [&](Vector& sums, Index /*i*/, std::span<const T> image,
                       std::span<const Index> label) {
    add_lenet_gradient(training.layers, all, {image.begin(), image.end()}, label[0], sums);
  };
  const Vector sums = sum_over_rows(rt, std::ssize(all), add, training.images, training.labels);

  double worst = 0;
  auto next_sum = sums.begin();
  for (std::size_t i = 0; i < training.parameters.size(); ++i) {
    const Vector value = to_host(training.parameters[i]);
    Vector decayed = to_host(training.velocities[i]);
    Vector gradient(value.size());
    Vector move(value.size());
    for (std::size_t j = 0; j < value.size(); ++j) {
      decayed[j] *= momentum;
      gradient[j] = *next_sum++ / static_cast<double>(training.images.rows());
      move[j] = -learning_rate * (gradient[j] + momentum * (decayed[j] + gradient[j]));
    }
    worst = worse(worst, change_error(decayed, to_host(got[2 * i]), gradient));
    worst = worse(worst, change_error(value, to_host(got[2 * i + 1]), move));
  }
  return worst;
}

}  // namespace

template <sw::Real T>
Problem<T> lenet(sw::Runtime& rt, Shape shape) {
  if (shape.cols < 4) throw std::runtime_error{"an image's side must be at least 4"};
  const Layers layers = lenet_layers(shape.cols);
  Training<T> training{layers, rt.random_normal<T>(shape.rows, shape.cols * shape.cols, 1).eval(),
                       rt.random_integers(shape.rows, 1, 0, layers.back().units, 2).eval()};
  std::uint64_t seed = 2;
  const auto add_parameter = [&](Index rows, Index cols, double scale) {
    training.parameters.push_back((scale * rt.random_normal<T>(rows, cols, ++seed)).eval());
    training.velocities.push_back((1e-3 * rt.random_normal<T>(rows, cols, ++seed)).eval());
  };
  for (const Layer& layer : layers) {
    add_parameter(layer.units, layer.weights_per_unit(), 1 / root(layer.weights_per_unit()));
    add_parameter(1, layer.units, 0.1);
  }
  // In `float`, rounding can tip a ReLU or a maximum, which changes whole terms of a gradient.
  return {.start = [=] { return nesterov_step(training); },
          .error = [=, &rt](const Results<T>& got) { return training_error(rt, training, got); },
          .tolerance = sizeof(T) == sizeof(float) ? 1e-2 : 1e-10};
}

double lenet_flops(Shape shape, double /*cell_bytes*/) {
  Index terms = 0;
  Index passes = 2;  // The images need no gradient.
  for (const Layer& layer : lenet_layers(shape.cols)) {
    terms += passes * layer.units * layer.side * layer.side * layer.weights_per_unit();
    passes = 3;
  }
  return 2 * static_cast<double>(terms) * static_cast<double>(shape.rows);
}

template Problem<float> lenet<float>(sw::Runtime&, Shape);
template Problem<double> lenet<double>(sw::Runtime&, Shape);

}  // namespace bench
