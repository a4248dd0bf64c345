#include "kernels/nn/cudnn_layers.hpp"

#include <map>
#include <mutex>

#include "kernels/machine/cuda_workspaces.hpp"
#include "kernels/machine/kernel_names.hpp"
#include "kernels/nn/cudnn_plan.hpp"
#include "kernels/nn/shallow_convolution.hpp"

namespace spillway::kernels::nn {
namespace {

using device::CudaStream;
using device::Launch;
using Key = cuda::Workspaces::Key;

template <class... Fields>
Key make_key(Fields... fields) {
  return {static_cast<std::int64_t>(fields)...};
}

template <class... Fields>
Key make_key(const Windows& windows, Fields... fields) {
  const auto& [images, channels, down, across] = windows;
  return make_key(fields..., images, channels, down.input, down.window, down.stride, down.padding,
                  across.input, across.window, across.stride, across.padding);
}

Key key_of(const Convolution& problem) {
  return make_key(problem.windows, problem.type, problem.pass, problem.filters);
}
Key key_of(const Lstm& problem) {
  return make_key(problem.type, problem.backward, problem.sequences, problem.steps, problem.inputs,
                  problem.hidden);
}

/// A plan for each problem on each logical device, whose thread alone uses it.
class Plans {
 public:
  template <class Problem>
  const Plan& find(CudaStream& stream, const Problem& problem) {
    std::unique_ptr<const Plan>* plan = nullptr;
    {
      const std::lock_guard lock(mutex_);
      plan = &plans_[&stream.context()][key_of(problem)];
    }
    if (!*plan) *plan = make_plan(stream.handles().dnn(), problem);
    return **plan;
  }

 private:
  std::mutex mutex_;
  std::map<const device::DeviceContext*, std::map<Key, std::unique_ptr<const Plan>>> plans_;
};

template <class Problem>
class CudnnKernel final : public device::Kernel {
 public:
  explicit CudnnKernel(std::string_view name) : name_(name) {}
  [[nodiscard]] std::string_view name() const override { return name_; }

  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    auto& gpu = static_cast<CudaStream&>(stream);
    for (const Launch& job : batch) plans_.find(gpu, job.arguments_as<Problem>()).run(gpu, job);
  }

 private:
  std::string_view name_;
  mutable Plans plans_;
};

class ShallowKernel final : public device::Kernel {
 public:
  explicit ShallowKernel(std::string_view name) : name_(name) {}
  [[nodiscard]] std::string_view name() const override { return name_; }

  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    for (const Launch& job : batch)
      launch_shallow_convolution(static_cast<CudaStream&>(stream), job);
  }

 private:
  std::string_view name_;
};

template <class Problem>
Registry::Entry<Problem> by_cudnn(device::ContextPool& pool) {
  const auto kernels = KernelSet<Problem>::template of<CudnnKernel<Problem>>();
  const auto workspaces = std::make_shared<cuda::Workspaces>(pool);
  return [kernels, workspaces](const Problem& problem) {
    const auto ask = [&](device::LibraryHandles& handles) {
      return make_plan(handles.dnn(), problem)->scratch_bytes();
    };
    return make_call(kernels[problem], problem, workspaces->size_bytes(key_of(problem), ask));
  };
}

}  // namespace

void add_cudnn_kernels(Registry& registry, device::ContextPool& pool) {
  const auto general = by_cudnn<Convolution>(pool);
  const auto shallow = KernelSet<Convolution>::of<ShallowKernel>();
  registry.add<Convolution>([general, shallow](const Convolution& problem) {
    const ShallowConvolution plan{problem};
    return plan.suits() ? make_call(shallow[problem], problem, plan.scratch_bytes())
                        : general(problem);
  });
  registry.add<Lstm>(by_cudnn<Lstm>(pool));
}

}  // namespace spillway::kernels::nn
