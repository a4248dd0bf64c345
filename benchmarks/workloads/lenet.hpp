// A training step of a convolutional network. A shape is the batch, and the side of an image.
#pragma once

#include "workload.hpp"

namespace bench {

/// Every run starts from the same parameters and velocities.
/// @throws std::runtime_error if the images are too small to be pooled twice.
template <sw::Real T>
Problem<T> lenet(sw::Runtime& rt, Shape shape);

/// Those of the convolutions and the products, done directly, forward and backward.
[[nodiscard]] double lenet_flops(Shape shape, double cell_bytes);

}  // namespace bench
