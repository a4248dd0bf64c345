#pragma once

#include <memory>

#include "kernels/library.hpp"

namespace spillway::kernels {

std::unique_ptr<Library> make_cpu_library(device::ContextPool& pool);

}  // namespace spillway::kernels
