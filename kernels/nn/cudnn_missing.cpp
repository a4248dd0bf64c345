#include <fmt/format.h>

#include <spillway/errors.hpp>

#include "kernels/families.hpp"
#include "kernels/machine/kernel_names.hpp"
#include "kernels/nn/problems.hpp"

namespace spillway::kernels::nn {
namespace {

template <class Problem>
device::Call refuse(const Problem& problem) {
  using Names = KernelNames<Problem>;
  throw DeviceError{fmt::format(
      "{}: neural-network layers on a GPU need cuDNN, and this build of Spillway has none",
      Names::all.at(Names::index(problem)))};
}

template <class... Problems>
void add_refusals(Registry& registry) {
  (registry.add<Problems>(&refuse<Problems>), ...);
}

}  // namespace

void add_cuda_kernels(Registry& registry, device::ContextPool& /*pool*/) {
  add_refusals<Convolution, Pooling, Lstm, SpreadChannels, SumChannels>(registry);
}

}  // namespace spillway::kernels::nn
