#include "kernels/nn/layers.hpp"

namespace spillway::kernels::nn {

std::unique_ptr<Layers> make_layers(device::ContextPool& pool) {
  return pool.kind() == device::DeviceKind::cpu ? make_cpu_layers() : make_cudnn_layers(pool);
}

std::string_view name_of(const Convolution& problem) {
  if (problem.pass == Convolution::Pass::forward) return "conv2d";
  return problem.pass == Convolution::Pass::data ? "conv2d_backward_data"
                                                 : "conv2d_backward_filter";
}

std::string_view name_of(const Pooling& problem) {
  if (problem.maximum) return problem.backward ? "max_pool2d_backward" : "max_pool2d";
  return problem.backward ? "average_pool2d_backward" : "average_pool2d";
}

std::string_view name_of(const Lstm& problem) {
  return problem.backward ? "lstm_backward" : "lstm";
}

std::string_view name_of(const SpreadChannels& /*problem*/) { return "spread channels"; }
std::string_view name_of(const SumChannels& /*problem*/) { return "sum channels"; }

}  // namespace spillway::kernels::nn
