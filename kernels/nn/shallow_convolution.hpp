// Convolutions of images with few channels, as in a network's first layer. cuDNN's tiles run along
// the channels, so it leaves most of each one empty there.
#pragma once

#include <algorithm>

#include "device/cuda/cuda_stream.hpp"
#include "device/kernel.hpp"
#include "device/sizes.hpp"
#include "kernels/nn/problems.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels::nn {

/// How one is cut into work. It follows from the shape alone.
struct ShallowConvolution {
  static constexpr int longest_filter = 80;
  static constexpr int most_filters = 4096;

  Convolution problem;

  [[nodiscard]] bool suits() const {
    return problem.pass != Convolution::Pass::data && problem.windows.channels <= 4 &&
           problem.filter_length() <= longest_filter && problem.filters <= most_filters;
  }
  /// Of the window, in all images.
  [[nodiscard]] Index places() const {
    return problem.windows.images * problem.windows.output_area();
  }
  /// Runs of places whose parts of the filters' gradient are summed apart.
  [[nodiscard]] Index chunks() const { return std::clamp<Index>(places() / 512, 1, 512); }
  [[nodiscard]] std::size_t scratch_bytes() const {
    if (problem.pass == Convolution::Pass::forward || chunks() == 1) return 0;
    return chunks() * problem.filters * problem.filter_length() * size_of(problem.type);
  }
};

/// From the GPU's thread. The launch's arguments are a `Convolution` that suits.
void launch_shallow_convolution(device::CudaStream& stream, const device::Launch& launch);

}  // namespace spillway::kernels::nn
