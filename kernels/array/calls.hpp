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

  Calls(Factory make_kernel, std::shared_ptr<const device::Kernel> group_sums);

  [[nodiscard]] device::Call call(const Problem& problem) const;
  [[nodiscard]] device::Call call(const SumGroups& problem) const;

 private:
  std::array<std::shared_ptr<const device::Kernel>, std::variant_size_v<Problem::Kind>> kernels_;
  std::shared_ptr<const device::Kernel> group_sums_;
};

std::shared_ptr<const device::Kernel> make_cpu_kernel(std::string_view name);
std::shared_ptr<const device::Kernel> make_cuda_kernel(std::string_view name);
std::shared_ptr<const device::Kernel> make_cpu_group_sums();
std::shared_ptr<const device::Kernel> make_cuda_group_sums();

}  // namespace spillway::kernels::array
