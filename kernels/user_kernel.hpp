#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "device/stream.hpp"

namespace spillway::kernels {

/// A kernel from a program's own source. Thread-safe.
class UserKernel {
 public:
  struct Shape {
    std::array<unsigned, 3> blocks, threads;
    std::size_t shared_bytes;
  };

  UserKernel() = default;
  UserKernel(const UserKernel&) = delete;
  UserKernel& operator=(const UserKernel&) = delete;
  virtual ~UserKernel() = default;

  [[nodiscard]] virtual const std::vector<std::size_t>& parameter_sizes() const = 0;
  virtual void launch(device::Stream& stream, const Shape& shape, void** arguments) const = 0;
};

}  // namespace spillway::kernels
