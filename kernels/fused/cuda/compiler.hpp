#pragma once

#include <spillway/errors.hpp>
#include <string>

namespace spillway::kernels::cuda {

/// The source is at fault, and not the device.
struct SourceError : DeviceError {
  SourceError(std::string its_log, const std::string& source)
      : DeviceError("nvrtcCompileProgram: " + its_log + "\nThe source was:\n" + source),
        log(std::move(its_log)) {}

  std::string log;
};

/// Compiles source to a cubin with NVRTC. Needs no GPU and no driver.
/// @throws SourceError
std::string compile_to_cubin(const std::string& source, int compute_capability);

/// Everything that `compile_to_cubin`'s result depends on, as text.
std::string compilation_key(const std::string& source, int compute_capability);

}  // namespace spillway::kernels::cuda
