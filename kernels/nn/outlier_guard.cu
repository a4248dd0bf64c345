#include <algorithm>
#include <limits>

#include "device/cuda/status.hpp"
#include "device/sizes.hpp"
#include "kernels/nn/outlier_guard.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::nn {
namespace {

using Pass = Convolution::Pass;

constexpr int threads = 256;
constexpr int cells_per_thread = 16;

/// Of the biased binary exponents of one example's cells, zeros aside.
struct Exponents {
  unsigned long long sum;
  unsigned count, largest;
};

__device__ unsigned exponent_of(float cell) { return __float_as_uint(cell) >> 23U & 0xffU; }
__device__ unsigned exponent_of(double cell) { return __double2hiint(cell) >> 20 & 0x7ff; }

/// Cells near the top of the range count too, since a transform's sums could overflow.
template <class T>
__device__ bool has_outlier(const Exponents& example) {
  constexpr unsigned widest_gap = 4 * sizeof(T);
  constexpr unsigned highest_safe = 2 * std::numeric_limits<T>::max_exponent - 1 - 24;
  return example.largest > highest_safe ||
         1ULL * example.count * example.largest > example.sum + 1ULL * example.count * widest_gap;
}

template <class T>
__global__ void __launch_bounds__(threads)
    measure_examples(const T* __restrict__ cells, Index length, unsigned parts, Exponents* found) {
  const unsigned example = blockIdx.x / parts;
  const Index first = Index{blockIdx.x % parts} * threads * cells_per_thread + threadIdx.x;
  unsigned sum = 0;
  unsigned count = 0;
  unsigned largest = 0;
#pragma unroll
  for (int step = 0; step < cells_per_thread; ++step) {
    const Index i = first + step * threads;
    const T cell = i < length ? cells[example * length + i] : 0;
    sum += exponent_of(cell);
    count += cell != 0 ? 1 : 0;
    largest = max(largest, exponent_of(cell));
  }
  for (int distance = 16; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(~0U, sum, distance);
    count += __shfl_xor_sync(~0U, count, distance);
    largest = max(largest, __shfl_xor_sync(~0U, largest, distance));
  }
  if (threadIdx.x % 32 != 0 || count == 0) return;
  atomicAdd(&found[example].sum, sum);
  atomicAdd(&found[example].count, count);
  atomicMax(&found[example].largest, largest);
}

/// Each cell of a result as its plain sum. The inputs are those of the pass.
template <class T>
struct PlainSums {
  Windows windows;
  int filters;
  const T* first;
  const T* second;

  /// Where tap `tap` of the window at `place` lies along one side, or -1 in the padding.
  static __device__ int pixel_of(const Slide& side, int place, int tap) {
    const int pixel = place * side.stride + tap - side.padding;
    return pixel < side.input && pixel >= 0 ? pixel : -1;
  }
  /// The place whose window has that tap on `pixel`, or -1.
  static __device__ int place_of(const Slide& side, int pixel, int tap) {
    const int start = pixel + side.padding - tap;
    return start >= 0 && start % side.stride == 0 && start / side.stride < side.output
               ? start / side.stride
               : -1;
  }

  __device__ Index x_at(Index image, int channel, int row, int col) const {
    return ((image * windows.channels + channel) * windows.down.input + row) *
               windows.across.input +
           col;
  }
  __device__ Index y_at(Index image, int filter, int row, int col) const {
    return ((image * filters + filter) * windows.down.output + row) * windows.across.output + col;
  }
  __device__ int tap_at(int filter, int channel, int row, int col) const {
    return ((filter * windows.channels + channel) * windows.down.window + row) *
               windows.across.window +
           col;
  }

  /// A cell of y, from x's channels; or else one of dx, from dy's.
  template <bool Forward>
  __device__ double of_image(Index image, int cell) const {
    const int cols = Forward ? windows.across.output : windows.across.input;
    const int rows = Forward ? windows.down.output : windows.down.input;
    const int col = cell % cols;
    const int row = cell / cols % rows;
    const int own = cell / cols / rows;
    const int others = Forward ? windows.channels : filters;
    double sum = 0;
    for (int i = 0; i < windows.down.window; ++i) {
      for (int j = 0; j < windows.across.window; ++j) {
        const int y = Forward ? pixel_of(windows.down, row, i) : place_of(windows.down, row, i);
        const int x = Forward ? pixel_of(windows.across, col, j) : place_of(windows.across, col, j);
        for (int other = 0; y >= 0 && x >= 0 && other < others; ++other) {
          const Index from = Forward ? x_at(image, other, y, x) : y_at(image, other, y, x);
          const int tap = Forward ? tap_at(own, other, i, j) : tap_at(other, own, i, j);
          sum += double{first[from]} * second[tap];
        }
      }
    }
    return sum;
  }

  __device__ double filter(int cell) const {
    const int taps = windows.down.window * windows.across.window;
    const int i = cell % taps / windows.across.window;
    const int j = cell % windows.across.window;
    const int channel = cell / taps % windows.channels;
    const int f = cell / taps / windows.channels;
    double sum = 0;
    for (int row = 0; row < windows.down.output; ++row) {
      for (int col = 0; col < windows.across.output && !isnan(sum); ++col) {
        const int y = pixel_of(windows.down, row, i);
        const int x = pixel_of(windows.across, col, j);
        for (int image = 0; y >= 0 && x >= 0 && image < windows.images; ++image) {
          sum += double{first[y_at(image, f, row, col)]} * second[x_at(image, channel, y, x)];
        }
      }
    }
    return sum;
  }
};

/// `parts` thread blocks share each example.
template <class T>
__global__ void __launch_bounds__(threads)
    redo_examples(PlainSums<T> sums, bool forward, const Exponents* found, Index length,
                  unsigned parts, T* result) {
  const unsigned image = blockIdx.x / parts;
  if (!has_outlier<T>(found[image])) return;
  for (Index cell = blockIdx.x % parts * threads + threadIdx.x; cell < length;
       cell += parts * threads) {
    result[image * length + cell] =
        static_cast<T>(forward ? sums.template of_image<true>(image, cell)
                               : sums.template of_image<false>(image, cell));
  }
}

template <class T>
__global__ void __launch_bounds__(threads)
    redo_filters(PlainSums<T> sums, const Exponents* found, Index length, T* result) {
  if (!has_outlier<T>(*found)) return;
  for (Index cell = blockIdx.x * threads + threadIdx.x; cell < length;
       cell += gridDim.x * threads) {
    result[cell] = static_cast<T>(sums.filter(cell));
  }
}

template <class T>
void guard(cudaStream_t stream, const device::Launch& launch, Exponents* found) {
  constexpr Index enough_blocks = 1024;
  const auto& problem = launch.arguments_as<Convolution>();
  const Windows& windows = problem.windows;
  const Index x_length = windows.channels * windows.input_area();
  const Index y_length = problem.filters * windows.output_area();
  const PlainSums<T> sums{windows, problem.filters, reinterpret_cast<const T*>(launch.inputs[0]),
                          reinterpret_cast<const T*>(launch.inputs[1])};
  T* result = reinterpret_cast<T*>(launch.outputs[0]);
  const auto measure = [&](const T* cells, Index length, int examples) {
    const auto parts =
        static_cast<unsigned>(device::ceil_div<Index>(length, threads * cells_per_thread));
    measure_examples<<<examples * parts, threads, 0, stream>>>(cells, length, parts, found);
  };
  if (problem.pass == Pass::filter) {
    // An outlier reaches only the gradient of its own channel or filter, so it stands out there
    // too, and that is far less to read.
    const Index length = problem.filters * problem.filter_length();
    measure(result, length, 1);
    const Index blocks = std::min(enough_blocks, device::ceil_div<Index>(length, threads));
    redo_filters<<<blocks, threads, 0, stream>>>(sums, found, length, result);
    return;
  }
  const bool forward = problem.pass == Pass::forward;
  measure(sums.first, forward ? x_length : y_length, windows.images);
  const auto parts = static_cast<unsigned>(device::ceil_div<Index>(enough_blocks, windows.images));
  redo_examples<<<windows.images * parts, threads, 0, stream>>>(
      sums, forward, found, forward ? y_length : x_length, parts, result);
}

}  // namespace

std::size_t outlier_guard_bytes(const Convolution& problem) {
  return sizeof(Exponents) * problem.windows.images;
}

void guard_against_outliers(cudaStream_t stream, const device::Launch& launch, std::byte* room) {
  const auto& problem = launch.arguments_as<Convolution>();
  SPILLWAY_CHECK(cudaMemsetAsync, room, 0, outlier_guard_bytes(problem), stream);
  const auto run = with_real_type(problem.type, [](auto cell) { return &guard<decltype(cell)>; });
  run(stream, launch, reinterpret_cast<Exponents*>(room));
  device::check(cudaGetLastError(), "launching a convolution's guard against outliers");
}

}  // namespace spillway::kernels::nn
