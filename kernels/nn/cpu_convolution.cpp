// Convolution as products with patches: a matrix with a row for each cell of a filter, and a column
// for each place of the window.
#include <algorithm>

#include "kernels/machine/cpu_kernel.hpp"
#include "kernels/nn/cpu_layers.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels::nn {
namespace {

using Pass = Convolution::Pass;

/// How the work is shared out. Each lane takes every `count`-th image, a band of output rows at a
/// time. Nothing here depends on the cores, so neither do the sums.
struct Lanes {
  explicit Lanes(const Convolution& problem) {
    constexpr Index cached_cells = 1 << 17;
    constexpr Index most_lanes = 16;
    const Windows& windows = problem.windows;
    const Index allowance = 2 * problem.cells();
    const Index row_cells = problem.filter_length() * windows.across.output;
    band_rows =
        std::clamp<Index>(std::min(cached_cells, allowance) / row_cells, 1, windows.down.output);
    patch_cells = band_rows * row_cells;
    const Index sum_cells =
        problem.pass == Pass::filter ? problem.filters * problem.filter_length() : 0;
    bytes_each = device::aligned((patch_cells + sum_cells) * size_of(problem.type));
    count = std::clamp<Index>(allowance / (patch_cells + sum_cells), 1,
                              std::min<Index>(windows.images, most_lanes));
  }

  Index band_rows, patch_cells, count;
  std::size_t bytes_each;
};

/// Calls `visit(patch, pixel, count)` for runs of the patches of output rows [top, bottom) that lie
/// within the image. A run's pixels are a stride apart.
template <class Visit>
void for_each_run(const Windows& windows, Index top, Index bottom, Visit visit) {
  const Slide& down = windows.down;
  const Slide& across = windows.across;
  const Index places = (bottom - top) * across.output;
  for (Index col = 0; col < across.window; ++col) {
    const auto places_before = [&](Index pixel) {
      const Index distance = std::max<Index>(pixel + across.padding - col, 0);
      return std::min<Index>(device::ceil_div<Index>(distance, across.stride), across.output);
    };
    const Index first = places_before(0);
    const Index count = places_before(across.input) - first;
    if (count == 0) continue;
    const Index left = first * across.stride + col - across.padding;
    for (Index channel = 0; channel < windows.channels; ++channel) {
      for (Index row = 0; row < down.window; ++row) {
        const Index start = ((channel * down.window + row) * across.window + col) * places + first;
        for (Index place = top; place < bottom; ++place) {
          const Index line = place * down.stride + row - down.padding;
          if (line < 0 || line >= down.input) continue;
          visit(start + (place - top) * across.output,
                (channel * down.input + line) * across.input + left, count);
        }
      }
    }
  }
}

/// Does one image's part of a pass. `sum` is the lane's share of the filters' gradient.
template <class T>
void convolve(const Convolution& problem, const Launch& launch, Index image, Index band_rows,
              T* patches, T* sum) {
  const Windows& windows = problem.windows;
  const Index length = problem.filter_length();
  const Index area = windows.output_area();
  const Index stride = windows.across.stride;
  const Index image_cells = windows.channels * windows.input_area();
  const T* first = as<T>(launch.inputs[0]);
  const T* second = as<T>(launch.inputs[1]);
  T* result = as<T>(launch.outputs[0]);
  if (problem.pass == Pass::data) std::fill_n(result + image * image_cells, image_cells, T{0});

  for (Index top = 0; top < windows.down.output; top += band_rows) {
    const Index bottom = std::min<Index>(top + band_rows, windows.down.output);
    const Index places = (bottom - top) * windows.across.output;
    const Index band = image * problem.filters * area + top * windows.across.output;
    if (problem.pass == Pass::data) {
      multiply<T>(length, places, problem.filters, {second, length, true}, {first + band, area},
                  patches, places, false);
      T* dx = result + image * image_cells;
      for_each_run(windows, top, bottom, [&](Index patch, Index pixel, Index count) {
        for (Index i = 0; i < count; ++i) dx[pixel + i * stride] += patches[patch + i];
      });
      continue;
    }
    const T* x = (problem.pass == Pass::forward ? first : second) + image * image_cells;
    std::fill_n(patches, length * places, T{0});
    for_each_run(windows, top, bottom, [&](Index patch, Index pixel, Index count) {
      for (Index i = 0; i < count; ++i) patches[patch + i] = x[pixel + i * stride];
    });
    if (problem.pass == Pass::forward) {
      multiply<T>(problem.filters, places, length, {second, length}, {patches, places},
                  result + band, area, false);
    } else {
      multiply<T>(problem.filters, length, places, {first + band, area}, {patches, places, true},
                  sum, length, true);
    }
  }
}

}  // namespace

std::size_t scratch_bytes(const Convolution& problem) {
  const Lanes lanes(problem);
  return lanes.count * lanes.bytes_each;
}

template <class T>
void run(CpuMachine& /*machine*/, const Convolution& problem, const Launch& launch) {
  const Lanes lanes(problem);
  const Index sum_cells =
      problem.pass == Pass::filter ? problem.filters * problem.filter_length() : 0;
  const auto patches_of = [&](Index lane) {
    return as<T>(launch.scratch + lane * lanes.bytes_each);
  };
  cpu::for_each_index(lanes.count, [&](Index lane) {
    T* sum = patches_of(lane) + lanes.patch_cells;
    std::fill_n(sum, sum_cells, T{0});
    for (Index image = lane; image < problem.windows.images; image += lanes.count) {
      convolve(problem, launch, image, lanes.band_rows, patches_of(lane), sum);
    }
  });
  for (Index i = 0; i < sum_cells; ++i) {
    T total = 0;
    for (Index lane = 0; lane < lanes.count; ++lane)
      total += patches_of(lane)[lanes.patch_cells + i];
    as<T>(launch.outputs[0])[i] = total;
  }
}

template void run<float>(CpuMachine&, const Convolution&, const Launch&);
template void run<double>(CpuMachine&, const Convolution&, const Launch&);

}  // namespace spillway::kernels::nn
