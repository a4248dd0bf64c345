#include "kernels/machine/machine.hpp"
#include "kernels/nn/shallow_convolution.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::nn {
namespace {

constexpr int threads = 256;
constexpr int filters_per_thread = 16;
/// A block of threads makes this square of the gradient, from this many places at a time.
constexpr int tile_side = 32;
constexpr int tile_places = 64;

template <class T>
struct alignas(16) Four {
  T cells[4];
};

struct Shape {
  Windows windows;
  int filters, filter_length, places;
};

/// A cell of a filter.
struct Tap {
  int channel, row, col;
};

__device__ Tap tap_at(const Windows& windows, int index) {
  const int line = index / windows.across.window;
  return {line / windows.down.window, line % windows.down.window, index % windows.across.window};
}

/// One place of the window.
struct Patch {
  __device__ Patch(const Shape& shape, int place) {
    const Slide down = shape.windows.down;
    const Slide across = shape.windows.across;
    area = down.output * across.output;
    image = place / area;
    const int within = place - image * area;
    top = within / across.output * down.stride - down.padding;
    left = within % across.output * across.stride - across.padding;
    first_output = image * shape.filters * area + within;
  }

  /// 0 in the padding.
  template <class T>
  __device__ T input(const T* x, const Windows& windows, Tap tap) const {
    const int row = top + tap.row;
    const int col = left + tap.col;
    if (row < 0 || row >= windows.down.input || col < 0 || col >= windows.across.input) return 0;
    const int line = (image * windows.channels + tap.channel) * windows.down.input + row;
    return __ldg(x + line * windows.across.input + col);
  }

  __device__ int output(int filter) const { return first_output + filter * area; }

  int area, image, top, left, first_output;
};

/// A thread has one place and a group of filters.
template <class T>
__global__ void convolve(const Shape shape, const T* x, const T* filters, T* y) {
  __shared__ Four<T> weights[ShallowConvolution::longest_filter][filters_per_thread / 4];
  __shared__ Tap taps[ShallowConvolution::longest_filter];
  const int first_filter = blockIdx.y * filters_per_thread;
  for (int i = threadIdx.x; i < shape.filter_length * filters_per_thread; i += threads) {
    const int tap = i / filters_per_thread;
    const int own = i % filters_per_thread;
    const int filter = min(first_filter + own, shape.filters - 1);
    weights[tap][own / 4].cells[own % 4] = filters[filter * shape.filter_length + tap];
    if (own == 0) taps[tap] = tap_at(shape.windows, tap);
  }
  __syncthreads();
  const Index place = Index{blockIdx.x} * threads + threadIdx.x;
  if (place >= shape.places) return;

  const Patch patch(shape, static_cast<int>(place));
  T sums[filters_per_thread] = {};
#pragma unroll 5
  for (int tap = 0; tap < shape.filter_length; ++tap) {
    const T cell = patch.input(x, shape.windows, taps[tap]);
#pragma unroll
    for (int part = 0; part < filters_per_thread / 4; ++part) {
      const Four<T> four = weights[tap][part];
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[4 * part + i] = fma(cell, four.cells[i], sums[4 * part + i]);
    }
  }
#pragma unroll
  for (int own = 0; own < filters_per_thread; ++own) {
    if (first_filter + own < shape.filters) y[patch.output(first_filter + own)] = sums[own];
  }
}

/// The product of dy and the patches over one chunk of places. Each quarter of the threads takes
/// every fourth place, and each of its threads 4 filters by 4 taps.
template <class T>
__global__ void __launch_bounds__(threads)
    correlate(const Shape shape, const T* dy, const T* x, T* parts) {
  constexpr int fours = tile_side / 4;
  constexpr int quarters = threads / tile_places;
  __shared__ Four<T> staged[2][tile_places][fours + 1];  // The spare one staggers the banks.
  const int quarter = threadIdx.x / tile_places;
  const int slot = threadIdx.x % tile_places;
  const int first_filter = blockIdx.y * tile_side;
  const int first_tap = blockIdx.z * tile_side;

  // What lies past the last filter or tap repeats it, and is not stored.
  Tap taps[8];
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    taps[i] = tap_at(shape.windows, min(first_tap + 8 * quarter + i, shape.filter_length - 1));
  }
  const Index begin = Index{shape.places} * blockIdx.x / gridDim.x;
  const Index end = Index{shape.places} * (blockIdx.x + 1) / gridDim.x;
  T sums[4][4] = {};
  for (Index first = begin; first < end; first += tile_places) {
    Four<T> gradients[2] = {};
    Four<T> inputs[2] = {};
    if (first + slot < end) {
      const Patch patch(shape, static_cast<int>(first + slot));
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int filter = min(first_filter + 8 * quarter + i, shape.filters - 1);
        gradients[i / 4].cells[i % 4] = __ldg(dy + patch.output(filter));
        inputs[i / 4].cells[i % 4] = patch.input(x, shape.windows, taps[i]);
      }
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      staged[0][slot][2 * quarter + i] = gradients[i];
      staged[1][slot][2 * quarter + i] = inputs[i];
    }
    __syncthreads();
#pragma unroll
    for (int turn = 0; turn < tile_places / quarters; ++turn) {
      const Four<T> a = staged[0][turn * quarters + quarter][slot / fours];
      const Four<T> b = staged[1][turn * quarters + quarter][slot % fours];
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        sums[i / 4][i % 4] = fma(a.cells[i / 4], b.cells[i % 4], sums[i / 4][i % 4]);
      }
    }
  }

  __syncthreads();
  T* squares = reinterpret_cast<T*>(staged);
  static_assert(quarters * tile_side * tile_side * sizeof(T) <= sizeof staged);
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int row = quarter * tile_side + slot / fours * 4 + i / 4;
    squares[row * tile_side + slot % fours * 4 + i % 4] = sums[i / 4][i % 4];
  }
  __syncthreads();
  for (int cell = threadIdx.x; cell < tile_side * tile_side; cell += threads) {
    const int filter = first_filter + cell / tile_side;
    const int tap = first_tap + cell % tile_side;
    if (filter >= shape.filters || tap >= shape.filter_length) continue;
    T total = 0;
    for (int i = 0; i < quarters; ++i) total += squares[i * tile_side * tile_side + cell];
    parts[(blockIdx.x * shape.filters + filter) * shape.filter_length + tap] = total;
  }
}

/// A warp adds up the chunks of one cell.
template <class T>
__global__ void add_chunks(const T* parts, int chunks, int cells, T* to) {
  const int cell = (blockIdx.x * threads + threadIdx.x) / 32;
  if (cell >= cells) return;
  T total = 0;
#pragma unroll 4
  for (int chunk = threadIdx.x % 32; chunk < chunks; chunk += 32)
    total += parts[chunk * cells + cell];
  for (int distance = 1; distance < 32; distance *= 2)
    total += __shfl_xor_sync(~0U, total, distance);
  if (threadIdx.x % 32 == 0) to[cell] = total;
}

template <class T>
void launch_as(cudaStream_t stream, const ShallowConvolution& plan, const device::Launch& launch) {
  using device::ceil_div;
  const Convolution& problem = plan.problem;
  const Shape shape{problem.windows, problem.filters, static_cast<int>(problem.filter_length()),
                    static_cast<int>(plan.places())};
  const T* first = as<T>(launch.inputs[0]);
  const T* second = as<T>(launch.inputs[1]);
  T* result = as<T>(launch.outputs[0]);
  if (problem.pass == Convolution::Pass::forward) {
    const dim3 grid(ceil_div<Index>(shape.places, threads),
                    ceil_div(shape.filters, filters_per_thread));
    convolve<<<grid, threads, 0, stream>>>(shape, first, second, result);
    return;
  }
  const auto chunks = static_cast<int>(plan.chunks());
  T* parts = chunks == 1 ? result : as<T>(launch.scratch);
  const dim3 grid(chunks, ceil_div(shape.filters, tile_side),
                  ceil_div(shape.filter_length, tile_side));
  correlate<<<grid, threads, 0, stream>>>(shape, first, second, parts);
  if (chunks == 1) return;
  const int cells = shape.filters * shape.filter_length;
  add_chunks<<<ceil_div(32 * cells, threads), threads, 0, stream>>>(parts, chunks, cells, result);
}

}  // namespace

void launch_shallow_convolution(device::CudaStream& stream, const device::Launch& launch) {
  const ShallowConvolution plan{launch.arguments_as<Convolution>()};
  with_real_type(plan.problem.type,
                 [&](auto cell) { launch_as<decltype(cell)>(stream.native(), plan, launch); });
  device::check(cudaGetLastError(), "launching a convolution");
}

}  // namespace spillway::kernels::nn
