#include <spillway/errors.hpp>

#include "kernels/back_ends.hpp"

namespace spillway::kernels {

std::unique_ptr<Library> make_cuda_library(device::ContextPool& /*pool*/,
                                           const std::filesystem::path& /*cache_dir*/) {
  throw DeviceError{"this build of Spillway has no CUDA kernels"};
}

}  // namespace spillway::kernels
