#pragma once

#include <memory>

#include "kernels/fused/cuda/modules.hpp"
#include "kernels/fused/program.hpp"
#include "kernels/library.hpp"

namespace spillway::kernels::cuda {

/// Runs a fused program as generated kernels, one for each `Variant` that its blocks call for.
std::unique_ptr<Region> make_generated_region(const Program& program, Modules& modules);

}  // namespace spillway::kernels::cuda
