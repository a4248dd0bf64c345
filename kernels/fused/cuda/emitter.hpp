#pragma once

#include <string>

#include "kernels/fused/cuda/geometry.hpp"
#include "kernels/fused/program.hpp"

namespace spillway::kernels::cuda {

inline constexpr const char* region_entry = "spillway_region";

/// The CUDA source of a kernel named `region_entry`. Its one parameter is a table of jobs; the
/// grid's y picks a job, and its x a chunk.
std::string emit_region(const Program& program, const Variant& variant);

}  // namespace spillway::kernels::cuda
