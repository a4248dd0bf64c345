#pragma once

#include <memory>

#include "device/context_pool.hpp"
#include "device/kernel.hpp"
#include "kernels/nn/problems.hpp"

namespace spillway::kernels::nn {

/// One back end's kernels for neural networks. The algorithm of a call, and so its scratch and its
/// bits, follow from the problem alone. Thread-safe.
/// Each call throws a `DeviceError` for GPUs in a build without cuDNN.
class Layers {
 public:
  Layers() = default;
  Layers(const Layers&) = delete;
  Layers& operator=(const Layers&) = delete;
  virtual ~Layers() = default;

  [[nodiscard]] virtual device::Call call(const Convolution& problem) = 0;
  [[nodiscard]] virtual device::Call call(const Pooling& problem) = 0;
  [[nodiscard]] virtual device::Call call(const Lstm& problem) = 0;
  [[nodiscard]] virtual device::Call call(const SpreadChannels& problem) = 0;
  [[nodiscard]] virtual device::Call call(const SumChannels& problem) = 0;
};

/// The pool must outlive them, and be idle when they die.
std::unique_ptr<Layers> make_layers(device::ContextPool& pool);

std::unique_ptr<Layers> make_cpu_layers();
std::unique_ptr<Layers> make_cudnn_layers(device::ContextPool& pool);

// For reports and errors.
std::string_view name_of(const Convolution& problem);
std::string_view name_of(const Pooling& problem);
std::string_view name_of(const Lstm& problem);
std::string_view name_of(const SpreadChannels& problem);
std::string_view name_of(const SumChannels& problem);

}  // namespace spillway::kernels::nn
