#include <functional>
#include <map>
#include <mutex>

#include "kernels/cuda/workspaces.hpp"
#include "kernels/nn/channels.hpp"
#include "kernels/nn/cuda_kernels.hpp"
#include "kernels/nn/cudnn_plan.hpp"
#include "kernels/nn/named_kernels.hpp"
#include "kernels/nn/pooling.hpp"
#include "kernels/nn/shallow_convolution.hpp"

namespace spillway::kernels::nn {
namespace {

using device::CudaStream;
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

// The first field keeps the kinds of problem apart.
Key key_of(const Convolution& problem) {
  return make_key(problem.windows, 0, problem.type, problem.pass, problem.filters);
}
Key key_of(const Lstm& problem) {
  return make_key(1, problem.type, problem.backward, problem.sequences, problem.steps,
                  problem.inputs, problem.hidden);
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

class Kernel final : public device::Kernel {
 public:
  using Run = std::function<void(CudaStream&, const Launch&)>;

  Kernel(std::string_view name, Run run) : name_(name), run_(std::move(run)) {}
  [[nodiscard]] std::string_view name() const override { return name_; }

  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    for (const Launch& job : batch) run_(static_cast<CudaStream&>(stream), job);
  }

 private:
  std::string_view name_;
  Run run_;
};

class CudnnLayers final : public Layers {
 public:
  explicit CudnnLayers(device::ContextPool& pool) : workspaces_(pool) {}

  device::Call call(const Convolution& problem) override {
    const ShallowConvolution shallow{problem};
    if (!shallow.suits()) return by_cudnn(problem);
    return shallow_kernels_.call<Kernel>(problem, shallow.scratch_bytes(),
                                         &launch_shallow_convolution);
  }
  device::Call call(const Pooling& problem) override {
    // cuDNN adds in `float`, makes a window of minus infinities finite, and does not say which cell
    // gets the gradient of a tie or of NaN.
    return by_own_kernel(problem, scratch_bytes(problem));
  }
  device::Call call(const Lstm& problem) override { return by_cudnn(problem); }
  device::Call call(const SpreadChannels& problem) override { return by_own_kernel(problem, 0); }
  device::Call call(const SumChannels& problem) override {
    return by_own_kernel(problem, scratch_bytes(problem));
  }

 private:
  template <class Problem>
  device::Call by_cudnn(const Problem& problem) {
    const std::size_t size_bytes =
        workspaces_.size_bytes(key_of(problem), [&](device::LibraryHandles& handles) {
          return make_plan(handles.dnn(), problem)->scratch_bytes();
        });
    return kernels_.call<Kernel>(
        problem, size_bytes, [this](CudaStream& stream, const Launch& job) {
          plans_.find(stream, job.arguments_as<Problem>()).run(stream, job);
        });
  }

  template <class Problem>
  device::Call by_own_kernel(const Problem& problem, std::size_t size_bytes) {
    return kernels_.call<Kernel>(problem, size_bytes, &launch_own_kernel<Problem>);
  }

  cuda::Workspaces workspaces_;
  Plans plans_;
  NamedKernels kernels_, shallow_kernels_;
};

}  // namespace

std::unique_ptr<Layers> make_cudnn_layers(device::ContextPool& pool) {
  return std::make_unique<CudnnLayers>(pool);
}

}  // namespace spillway::kernels::nn
