#pragma once

#include <array>
#include <memory>

#include "device/kernel.hpp"
#include "kernels/array/problems.hpp"

namespace spillway::kernels::array {

/// One back end's array kernels.
class Calls {
 public:
  using Factory = std::shared_ptr<const device::Kernel> (*)(std::string_view name);

  explicit Calls(Factory make_kernel);

  [[nodiscard]] device::Call call(const Problem& problem) const;

 private:
  std::array<std::shared_ptr<const device::Kernel>, std::variant_size_v<Problem::Kind>> kernels_;
};

std::shared_ptr<const device::Kernel> make_cpu_kernel(std::string_view name);
std::shared_ptr<const device::Kernel> make_cuda_kernel(std::string_view name);

}  // namespace spillway::kernels::array
