// Convolution by cuDNN's legacy interface, which unlike its graphs takes `double`.
#include <algorithm>
#include <optional>
#include <vector>

#include "kernels/nn/cudnn_plan.hpp"
#include "kernels/nn/cudnn_support.hpp"
#include "kernels/nn/outlier_guard.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels::nn {
namespace {

using Pass = Convolution::Pass;

/// The images on both sides of a layer.
struct Sides {
  Sides(ElementType type, const Windows& windows, int output_channels)
      : x(describe_images(type, windows.images, windows.channels, windows.down.input,
                          windows.across.input)),
        y(describe_images(type, windows.images, output_channels, windows.down.output,
                          windows.across.output)) {}

  TensorDescriptor x, y;
};

class ConvolutionPlan final : public Plan {
 public:
  ConvolutionPlan(cudnnHandle_t handle, const Convolution& problem)
      : problem_(problem), sides_(problem.type, problem.windows, problem.filters) {
    const auto& [images, channels, down, across] = problem.windows;
    const cudnnDataType_t cells = data_type(problem.type);
    SPILLWAY_CUDNN(cudnnSetFilter4dDescriptor, filters_, cells, CUDNN_TENSOR_NCHW, problem.filters,
                   channels, down.window, across.window);
    SPILLWAY_CUDNN(cudnnSetConvolution2dDescriptor, convolution_, down.padding, across.padding,
                   down.stride, across.stride, 1, 1, CUDNN_CROSS_CORRELATION, cells);
    SPILLWAY_CUDNN(cudnnSetConvolutionMathType, convolution_, full_precision(problem.type));
    choose_algorithm(handle);
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return std::max(workspace_bytes_, transforms() ? outlier_guard_bytes(problem_) : 0);
  }

  void run(device::CudaStream& stream, const device::Launch& launch) const override {
    convolve(stream, launch);
    if (transforms()) guard_against_outliers(stream.native(), launch, launch.scratch);
  }

 private:
  /// False if the algorithm adds up each window's own terms.
  [[nodiscard]] bool transforms() const {
    if (problem_.pass == Pass::data) return algorithm_ != CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
    if (problem_.pass == Pass::filter) return algorithm_ != CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;
    return algorithm_ != CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM &&
           algorithm_ != CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM &&
           algorithm_ != CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
  }

  void convolve(device::CudaStream& stream, const device::Launch& launch) const {
    cudnnHandle_t handle = stream.handles().dnn();
    const void* one = factor<1>(problem_.type);
    const void* zero = factor<0>(problem_.type);
    const std::byte* first = launch.inputs[0];
    const std::byte* second = launch.inputs[1];
    std::byte* result = launch.outputs[0];
    switch (problem_.pass) {
      case Pass::forward:
        return SPILLWAY_CUDNN(cudnnConvolutionForward, handle, one, sides_.x, first, filters_,
                              second, convolution_,
                              static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_), launch.scratch,
                              workspace_bytes_, zero, sides_.y, result);
      case Pass::data:
        return SPILLWAY_CUDNN(cudnnConvolutionBackwardData, handle, one, filters_, second, sides_.y,
                              first, convolution_,
                              static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm_),
                              launch.scratch, workspace_bytes_, zero, sides_.x, result);
      case Pass::filter:
        return SPILLWAY_CUDNN(cudnnConvolutionBackwardFilter, handle, one, sides_.x, second,
                              sides_.y, first, convolution_,
                              static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm_),
                              launch.scratch, workspace_bytes_, zero, filters_, result);
    }
  }

  /// An FFT pads images to 16 or 32 cells a side, and can need a dozen times its operands. The
  /// budget has no say here, because the algorithm decides the bits.
  [[nodiscard]] std::size_t allowance_bytes() const {
    const Index operands = problem_.cells();
    return 4 * std::clamp(problem_.block_cells, operands, 4 * operands) * size_of(problem_.type);
  }

  /// The first candidate whose workspace is within the allowance, or else the thriftiest.
  void choose_algorithm(cudnnHandle_t handle) {
    const std::size_t allowance = allowance_bytes();
    std::optional<std::size_t> least;
    for (const int algorithm : candidates(handle)) {
      const std::optional<std::size_t> needed = workspace_of(handle, algorithm);
      if (!needed || (least && *least <= *needed)) continue;
      least = needed;
      algorithm_ = algorithm;
      if (*needed <= allowance) break;
    }
    if (!least) {
      device::throw_device_error("choosing a convolution",
                                 "cuDNN has no deterministic algorithm for this shape");
    }
    workspace_bytes_ = *least;
  }

  /// The deterministic algorithms, in the order of cuDNN's heuristics, which time nothing. The last
  /// is the one that takes any shape.
  [[nodiscard]] std::vector<int> candidates(cudnnHandle_t handle) const {
    constexpr int most = 32;
    std::vector<int> found;
    int count = 0;
    const auto keep = [&](const auto& ranking, int general, std::vector<int> with_atomics) {
      for (int i = 0; i < count; ++i) {
        if (ranking[i].status == CUDNN_STATUS_SUCCESS &&
            ranking[i].determinism == CUDNN_DETERMINISTIC &&
            std::ranges::count(with_atomics, static_cast<int>(ranking[i].algo)) == 0) {
          found.push_back(ranking[i].algo);
        }
      }
      found.push_back(general);
    };
    if (problem_.pass == Pass::forward) {
      std::array<cudnnConvolutionFwdAlgoPerf_t, most> ranking{};
      SPILLWAY_CUDNN(cudnnGetConvolutionForwardAlgorithm_v7, handle, sides_.x, filters_,
                     convolution_, sides_.y, most, &count, ranking.data());
      keep(ranking, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, {});
    } else if (problem_.pass == Pass::data) {
      std::array<cudnnConvolutionBwdDataAlgoPerf_t, most> ranking{};
      SPILLWAY_CUDNN(cudnnGetConvolutionBackwardDataAlgorithm_v7, handle, filters_, sides_.y,
                     convolution_, sides_.x, most, &count, ranking.data());
      keep(ranking, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0});
    } else {
      std::array<cudnnConvolutionBwdFilterAlgoPerf_t, most> ranking{};
      SPILLWAY_CUDNN(cudnnGetConvolutionBackwardFilterAlgorithm_v7, handle, sides_.x, sides_.y,
                     convolution_, filters_, most, &count, ranking.data());
      keep(ranking, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
           {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3});
    }
    return found;
  }

  /// Nothing if the algorithm cannot do this problem. A ranking's own figure may be for another
  /// math type than ours.
  [[nodiscard]] std::optional<std::size_t> workspace_of(cudnnHandle_t handle, int algorithm) const {
    std::size_t size_bytes = 0;
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    if (problem_.pass == Pass::forward) {
      status = cudnnGetConvolutionForwardWorkspaceSize(
          handle, sides_.x, filters_, convolution_, sides_.y,
          static_cast<cudnnConvolutionFwdAlgo_t>(algorithm), &size_bytes);
    } else if (problem_.pass == Pass::data) {
      status = cudnnGetConvolutionBackwardDataWorkspaceSize(
          handle, filters_, sides_.y, convolution_, sides_.x,
          static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm), &size_bytes);
    } else {
      status = cudnnGetConvolutionBackwardFilterWorkspaceSize(
          handle, sides_.x, sides_.y, convolution_, filters_,
          static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm), &size_bytes);
    }
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return std::nullopt;
    check_cudnn(status, "sizing a convolution's workspace");
    return size_bytes;
  }

  Convolution problem_;
  Sides sides_;
  Descriptor<cudnnFilterDescriptor_t, cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor>
      filters_;
  Descriptor<cudnnConvolutionDescriptor_t, cudnnCreateConvolutionDescriptor,
             cudnnDestroyConvolutionDescriptor>
      convolution_;
  int algorithm_ = 0;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace

std::unique_ptr<const Plan> make_plan(cudnnContext* handle, const Convolution& problem) {
  return std::make_unique<ConvolutionPlan>(handle, problem);
}

}  // namespace spillway::kernels::nn
