#pragma once

#include <array>
#include <spillway/nn.hpp>
#include <spillway/spillway.hpp>
#include <vector>

namespace lenet {

namespace sw = spillway;
namespace nn = spillway::nn;
using Matrix = sw::Matrix<float>;
using Labels = sw::Matrix<sw::Index>;

/// Two 5 x 5 convolutions of 32 and 64 filters, each with 2 x 2 max pooling, then dense layers of
/// 512 units and of one for each class.
class Network {
 public:
  Network(sw::Runtime& rt, nn::ImageShape image, sw::Index classes);

  [[nodiscard]] Matrix logits(const Matrix& images) const { return forward(images).logits; }

  /// Queues one step of Nesterov's method, and waits for nothing. The loss that it returns is
  /// computed only if it is read.
  Matrix train(const Matrix& images, const Labels& labels, float rate);

  /// Each layer's weights, with a row per filter or unit, and then its bias.
  [[nodiscard]] const std::vector<Matrix>& parameters() const { return parameters_; }

 private:
  static constexpr std::size_t layer_count = 4;

  struct Activations {
    std::array<Matrix, layer_count> inputs;
    std::array<Matrix, 2> convolved;
    Matrix logits;
  };

  [[nodiscard]] Activations forward(const Matrix& images) const;
  [[nodiscard]] std::vector<Matrix> backward(const Activations& seen, const Labels& labels) const;
  [[nodiscard]] const Matrix& weights(std::size_t layer) const { return parameters_[2 * layer]; }
  [[nodiscard]] const Matrix& bias(std::size_t layer) const { return parameters_[2 * layer + 1]; }

  std::vector<nn::Conv2d> convolutions_;
  std::vector<nn::Pool2d> pools_;
  std::vector<Matrix> parameters_, velocities_;
};

}  // namespace lenet
