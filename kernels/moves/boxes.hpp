// The kernels for a `BoxProblem`.
#pragma once

#include <memory>

#include "device/kernel.hpp"

namespace spillway::kernels::moves {

std::shared_ptr<const device::Kernel> make_cpu_boxes();
std::shared_ptr<const device::Kernel> make_cuda_boxes();

}  // namespace spillway::kernels::moves
