#pragma once

#include "kernels/families.hpp"

namespace spillway::kernels::nn {

/// `Convolution` and `Lstm`.
void add_cudnn_kernels(Registry& registry, device::ContextPool& pool);

}  // namespace spillway::kernels::nn
