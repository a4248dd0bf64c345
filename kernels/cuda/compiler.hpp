#pragma once

#include <string>

namespace spillway::kernels::cuda {

/// Compiles source to a cubin with NVRTC. Needs no GPU and no driver.
/// @throws DeviceError with the compiler's log and the source.
std::string compile_to_cubin(const std::string& source, int compute_capability);

/// Everything that `compile_to_cubin`'s result depends on, as text.
std::string compilation_key(const std::string& source, int compute_capability);

}  // namespace spillway::kernels::cuda
