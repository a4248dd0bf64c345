#pragma once

#include <array>
#include <stdexcept>

#include "device/kernel.hpp"
#include "kernels/moves/problems.hpp"

namespace spillway::kernels::moves {

/// Where the partial results of a `MergeProblem` lie, in their order.
class PartAddresses {
 public:
  explicit PartAddresses(const device::Launch& launch) {
    const auto& parts = launch.arguments_as<MergeProblem>().parts;
    size_ = parts.size();
    if (size_ > MergeProblem::max_parts) throw std::logic_error{"a merge has too many parts"};
    for (std::size_t i = 0; i < size_; ++i) {
      addresses_[i] = launch.inputs[parts[i].input] + parts[i].offset_bytes;
    }
  }

  [[nodiscard]] const std::byte* const* data() const { return addresses_.data(); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  std::array<const std::byte*, MergeProblem::max_parts> addresses_;
  std::size_t size_;
};

}  // namespace spillway::kernels::moves
