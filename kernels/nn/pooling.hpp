// Pooling on either machine. A window's maximum is its first NaN, or else its first highest cell,
// in row-major order.
#pragma once

#include "kernels/machine/machine.hpp"
#include "kernels/nn/problems.hpp"

namespace spillway::kernels::nn {

struct Interval {
  int begin, end;
};

/// The cells of the image that the window at `place` covers.
SPILLWAY_PORTABLE Interval covered_by(const Slide& slide, int place) {
  const int begin = place * slide.stride - slide.padding;
  const int end = begin + slide.window;
  return {begin < 0 ? 0 : begin, end < slide.input ? end : slide.input};
}

/// The places of the windows that cover `cell`.
SPILLWAY_PORTABLE Interval covering(const Slide& slide, int cell) {
  const int padded = cell + slide.padding;
  const int end = padded / slide.stride + 1;
  return {padded < slide.window ? 0 : (padded - slide.window) / slide.stride + 1,
          end < slide.output ? end : slide.output};
}

constexpr int any_side = 0;

/// Whether the windows are squares of `side` cells that lie wholly inside the image.
inline bool has_squares_of(const Windows& windows, int side) {
  const auto fits = [&](const Slide& slide) { return slide.window == side && slide.padding == 0; };
  return fits(windows.down) && fits(windows.across);
}

/// Calls `visit` with the position, in a block of x, of each cell under the window of `y[i]`. A
/// `Side` for which `has_squares_of` holds unrolls the loops, so that a window's loads overlap.
template <int Side = any_side, class Visit>
SPILLWAY_PORTABLE void for_each_covered(const Windows& windows, int i, Visit visit) {
  const int line = i / windows.across.output;
  const int top = line / windows.down.output * windows.down.input;
  const Interval rows = covered_by(windows.down, line % windows.down.output);
  const Interval cols = covered_by(windows.across, i % windows.across.output);
  const int height = Side == any_side ? rows.end - rows.begin : Side;
  const int width = Side == any_side ? cols.end - cols.begin : Side;
  for (int row = 0; row < height; ++row) {
    const int first = (top + rows.begin + row) * windows.across.input + cols.begin;
    for (int col = 0; col < width; ++col) visit(first + col);
  }
}

/// Calls `visit` with the position, in a block of y, of each window over `x[i]`.
template <class Visit>
SPILLWAY_PORTABLE void for_each_covering(const Windows& windows, int i, Visit visit) {
  const int line = i / windows.across.input;
  const int top = line / windows.down.input * windows.down.output;
  const Interval rows = covering(windows.down, line % windows.down.input);
  const Interval cols = covering(windows.across, i % windows.across.input);
  for (int row = rows.begin; row < rows.end; ++row) {
    for (int col = cols.begin; col < cols.end; ++col) {
      visit((top + row) * windows.across.output + col);
    }
  }
}

template <int Side, class T>
SPILLWAY_PORTABLE int find_maximum(const Windows& windows, int i, const T* x) {
  int found = -1;
  T best = 0;
  for_each_covered<Side>(windows, i, [&](int cell) {
    const T value = x[cell];
    const bool wins = found < 0 || (!(value <= best) && !is_nan(best));
    found = wins ? cell : found;
    best = wins ? value : best;
  });
  return found;
}

inline Index input_cells(const Windows& windows) {
  return windows.input_area() * windows.channels * windows.images;
}
inline Index output_cells(const Windows& windows) {
  return windows.output_area() * windows.channels * windows.images;
}

/// Whether every cell lies in exactly one window.
inline bool tiles_exactly(const Windows& windows) {
  const auto tiles = [](const Slide& slide) {
    return slide.stride == slide.window &&
           slide.output * slide.window >= slide.padding + slide.input;
  };
  return tiles(windows.down) && tiles(windows.across);
}

inline std::size_t scratch_bytes(const Pooling& problem) {
  const bool lists_maxima = problem.maximum && problem.backward && !tiles_exactly(problem.windows);
  return lists_maxima ? output_cells(problem.windows) * sizeof(int) : 0;
}

template <class T, int Side, class Machine>
void max_pool(Machine& machine, const Windows windows, const Launch& launch) {
  const T* x = as<T>(launch.inputs[0]);
  T* y = as<T>(launch.outputs[0]);
  const auto pool = SPILLWAY_BODY(Index i) {
    y[i] = x[find_maximum<Side>(windows, static_cast<int>(i), x)];
  };
  machine.each(output_cells(windows), pool, windows.window_area());
}

template <class T, int Side, class Machine>
void max_pool_backward(Machine& machine, const Windows windows, const Launch& launch) {
  const T* dy = as<T>(launch.inputs[0]);
  const T* x = as<T>(launch.inputs[1]);
  T* dx = as<T>(launch.outputs[0]);
  if (tiles_exactly(windows)) {
    const auto fill_window = SPILLWAY_BODY(Index i) {
      const int found = find_maximum<Side>(windows, static_cast<int>(i), x);
      const T gradient = dy[i];
      for_each_covered<Side>(windows, static_cast<int>(i),
                             [&](int cell) { dx[cell] = cell == found ? gradient : 0; });
    };
    return machine.each(output_cells(windows), fill_window, windows.window_area());
  }
  int* maxima = as<int>(launch.scratch);
  const auto list = SPILLWAY_BODY(Index i) {
    maxima[i] = find_maximum<Side>(windows, static_cast<int>(i), x);
  };
  machine.each(output_cells(windows), list, windows.window_area());
  const auto collect = SPILLWAY_BODY(Index i) {
    T total = 0;
    for_each_covering(windows, static_cast<int>(i), [&](int window) {
      if (maxima[window] == i) total += dy[window];
    });
    dx[i] = total;
  };
  machine.each(input_cells(windows), collect);
}

template <class T, int Side, class Machine>
void max_pool_pass(Machine& machine, const Pooling& problem, const Launch& launch) {
  if (problem.backward) return max_pool_backward<T, Side>(machine, problem.windows, launch);
  max_pool<T, Side>(machine, problem.windows, launch);
}

template <class T, class Machine>
void average_pool(Machine& machine, const Windows windows, bool backward, const Launch& launch) {
  const T* from = as<T>(launch.inputs[0]);
  T* to = as<T>(launch.outputs[0]);
  const auto area = static_cast<double>(windows.window_area());
  const auto average = SPILLWAY_BODY(Index i) {
    double total = 0;
    const auto add = [&](int cell) { total += from[cell]; };
    if (backward) {
      for_each_covering(windows, static_cast<int>(i), add);
    } else {
      for_each_covered(windows, static_cast<int>(i), add);
    }
    to[i] = static_cast<T>(total / area);
  };
  machine.each(backward ? input_cells(windows) : output_cells(windows), average,
               windows.window_area());
}

template <class T, class Machine>
void run(Machine& machine, const Pooling& problem, const Launch& launch) {
  if (!problem.maximum) return average_pool<T>(machine, problem.windows, problem.backward, launch);
  if (has_squares_of(problem.windows, 2)) return max_pool_pass<T, 2>(machine, problem, launch);
  max_pool_pass<T, any_side>(machine, problem, launch);
}

}  // namespace spillway::kernels::nn
