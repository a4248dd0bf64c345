#include "tests/support/gpu.hpp"

#include <spillway/errors.hpp>
#include <spillway/runtime.hpp>

#include "tests/support/environment.hpp"

namespace spillway::test {

const std::string& why_no_gpu() {
  static const std::string reason = []() -> std::string {
    try {
      const Runtime probe({.devices = "cuda",
                           .split = 1,
                           .device_memory = 256_MiB,
                           .stats = false,
                           .transport = Transport::automatic,
                           .standalone = true});
      return {};
    } catch (const DeviceError& error) {
      return error.what();
    }
  }();
  return reason;
}

bool gpu_is_required() { return variable("SPILLWAY_TEST_REQUIRE_GPU").has_value(); }

}  // namespace spillway::test
