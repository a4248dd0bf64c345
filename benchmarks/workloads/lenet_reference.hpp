// The network of the `lenet` workload, and its gradient in plain loops.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "ranks.hpp"
#include "workload.hpp"

namespace bench {

/// A convolution that keeps its images' size and is followed by 2 x 2 pooling, or with a side and a
/// window of 1, a dense layer.
struct Layer {
  Index channels, side, units, window;

  [[nodiscard]] bool is_dense() const { return window == 1; }
  [[nodiscard]] Index weights_per_unit() const { return channels * window * window; }
};

using Layers = std::array<Layer, 4>;

/// For square images of one channel.
[[nodiscard]] inline Layers lenet_layers(Index side) {
  return {{{1, side, 32, 5},
           {32, side / 2, 64, 5},
           {64 * (side / 4) * (side / 4), 1, 512, 1},
           {512, 1, 10, 1}}};
}

/// Adds the gradient of one example's cross-entropy to `gradient`. That and `parameters` hold each
/// layer's weights and then its biases, end to end.
void add_lenet_gradient(const Layers& layers, std::span<const double> parameters, Vector image,
                        Index label, std::span<double> gradient);

}  // namespace bench
