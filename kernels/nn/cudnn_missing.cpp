#include <fmt/format.h>

#include <spillway/errors.hpp>

#include "kernels/nn/layers.hpp"

namespace spillway::kernels::nn {
namespace {

[[noreturn]] void refuse(std::string_view name) {
  throw DeviceError{fmt::format(
      "{}: neural-network layers on a GPU need cuDNN, and this build of Spillway has none", name)};
}

class MissingLayers final : public Layers {
 public:
  device::Call call(const Convolution& problem) override { refuse(name_of(problem)); }
  device::Call call(const Pooling& problem) override { refuse(name_of(problem)); }
  device::Call call(const Lstm& problem) override { refuse(name_of(problem)); }
  device::Call call(const SpreadChannels& problem) override { refuse(name_of(problem)); }
  device::Call call(const SumChannels& problem) override { refuse(name_of(problem)); }
};

}  // namespace

std::unique_ptr<Layers> make_cudnn_layers(device::ContextPool& /*pool*/) {
  return std::make_unique<MissingLayers>();
}

}  // namespace spillway::kernels::nn
