#pragma once

#include <memory>

#include "device/cuda/cuda_stream.hpp"
#include "device/kernel.hpp"
#include "kernels/nn/problems.hpp"

namespace spillway::kernels::nn {

/// The descriptors and the algorithm for one problem. It is made and run on a GPU's thread.
class Plan {
 public:
  Plan() = default;
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  virtual ~Plan() = default;

  [[nodiscard]] virtual std::size_t scratch_bytes() const = 0;
  virtual void run(device::CudaStream& stream, const device::Launch& launch) const = 0;
};

std::unique_ptr<const Plan> make_plan(cudnnContext* handle, const Convolution& problem);
std::unique_ptr<const Plan> make_plan(cudnnContext* handle, const Lstm& problem);

}  // namespace spillway::kernels::nn
