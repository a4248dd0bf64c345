#include "kernels/cpu/cpu_kernel.hpp"
#include "kernels/nn/channels.hpp"
#include "kernels/nn/cpu_kernels.hpp"
#include "kernels/nn/named_kernels.hpp"
#include "kernels/nn/pooling.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::nn {
namespace {

template <class Problem>
class LayerKernel final : public cpu::CpuKernel<> {
 public:
  explicit LayerKernel(std::string_view name) : name_(name) {}
  [[nodiscard]] std::string_view name() const override { return name_; }

 private:
  void run(const Launch& launch) const override {
    const auto& problem = launch.arguments_as<Problem>();
    CpuMachine machine;
    with_real_type(problem.type, [&]<class T>(T) { run_on<T>(machine, problem, launch); });
  }

  std::string_view name_;
};

class CpuLayers final : public Layers {
 public:
  device::Call call(const Convolution& problem) override {
    return kernels_.call<LayerKernel<Convolution>>(problem, cpu_scratch_bytes(problem));
  }
  device::Call call(const Pooling& problem) override {
    return kernels_.call<LayerKernel<Pooling>>(problem, scratch_bytes(problem));
  }
  device::Call call(const Lstm& problem) override {
    return kernels_.call<LayerKernel<Lstm>>(problem, cpu_scratch_bytes(problem));
  }
  device::Call call(const SpreadChannels& problem) override {
    return kernels_.call<LayerKernel<SpreadChannels>>(problem, 0);
  }
  device::Call call(const SumChannels& problem) override {
    return kernels_.call<LayerKernel<SumChannels>>(problem, scratch_bytes(problem));
  }

 private:
  NamedKernels kernels_;
};

}  // namespace

std::unique_ptr<Layers> make_cpu_layers() { return std::make_unique<CpuLayers>(); }

}  // namespace spillway::kernels::nn
