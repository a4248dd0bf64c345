#pragma once

#include "kernels/library.hpp"

namespace spillway::kernels {

std::unique_ptr<Library> make_cpu_library();
std::unique_ptr<Library> make_cuda_library(device::ContextPool& pool,
                                           const std::filesystem::path& cache_dir);

}  // namespace spillway::kernels
