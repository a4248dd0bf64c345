#pragma once

#include <array>
#include <memory>

#include "device/kernel.hpp"
#include "kernels/factor/problems.hpp"

namespace spillway::device {
class LibraryHandles;
}

namespace spillway::kernels::factor {

struct Verdict {
  int not_finite;
  /// LAPACK's `info`; or for a column that fails one of our own tests, how far it is from the end.
  int fault;
};

/// Offsets in a task's scratch, which starts with its verdict.
struct Scratch {
  explicit Scratch(const Problem& problem);

  std::size_t copy, vectors, inverse, workspace;
};

/// One back end's factorisations.
class Calls {
 public:
  using Factory = std::shared_ptr<const device::Kernel> (*)(std::string_view name);

  explicit Calls(Factory make_kernel);

  /// The problem's `workspace_bytes` has been set.
  [[nodiscard]] device::Call call(const Problem& problem) const;

 private:
  std::array<std::shared_ptr<const device::Kernel>, 5> kernels_;
};

std::shared_ptr<const device::Kernel> make_cpu_kernel(std::string_view name);
std::size_t cpu_workspace_bytes(const Problem& problem);

std::shared_ptr<const device::Kernel> make_cuda_kernel(std::string_view name);
std::size_t cuda_workspace_bytes(device::LibraryHandles& handles, const Problem& problem);

}  // namespace spillway::kernels::factor
