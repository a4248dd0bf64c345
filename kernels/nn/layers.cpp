#include "kernels/nn/layers.hpp"

namespace spillway::kernels::nn {

std::unique_ptr<Layers> make_layers(device::ContextPool& /*pool*/) {
  return std::make_unique<Layers>();
}

}  // namespace spillway::kernels::nn
