// The layers' kernels that are written once for both back ends.
#pragma once

#include "kernels/machine/machine_kernel.hpp"
#include "kernels/nn/channels.hpp"
#include "kernels/nn/pooling.hpp"

namespace spillway::kernels::nn {

template <class Machine>
void add_kernels(Registry& registry) {
  // cuDNN's pooling adds in `float`, makes a window of minus infinities finite, and does not say
  // which cell gets the gradient of a tie or of NaN.
  add_kernel<Machine, Pooling, Takes::real_cells>(registry);
  add_kernel<Machine, SpreadChannels, Takes::real_cells>(registry);
  add_kernel<Machine, SumChannels, Takes::real_cells>(registry);
}

}  // namespace spillway::kernels::nn
