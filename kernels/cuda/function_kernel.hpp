#pragma once

#include "device/cuda/cuda_stream.hpp"
#include "device/kernel.hpp"

namespace spillway::kernels::cuda {

/// A kernel whose function queues one problem's work.
class FunctionKernel final : public device::Kernel {
 public:
  using Function = void (*)(device::CudaStream&, const device::Launch&);

  FunctionKernel(std::string_view name, Function function) : name_(name), function_(function) {}

  [[nodiscard]] std::string_view name() const override { return name_; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    for (const device::Launch& job : batch)
      function_(static_cast<device::CudaStream&>(stream), job);
    device::check(cudaGetLastError(), name_);
  }

 private:
  std::string_view name_;
  Function function_;
};

}  // namespace spillway::kernels::cuda
