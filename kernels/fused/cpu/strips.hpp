#pragma once

#include <memory>

#include "kernels/fused/program.hpp"
#include "kernels/library.hpp"

namespace spillway::kernels::cpu {

/// Runs a fused program an instruction at a time, over strips small enough to stay in cache.
std::unique_ptr<Region> make_strip_region(const Program& program);

}  // namespace spillway::kernels::cpu
