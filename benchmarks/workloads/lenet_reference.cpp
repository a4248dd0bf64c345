#include "workloads/lenet_reference.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "reference.hpp"

namespace bench {
namespace {

// What the backward pass needs of a layer. Outputs are before the ReLU.
struct Trace {
  Index first_parameter = 0;
  Vector input, output;
  std::vector<Index> winners;  // For each output, the pixel whose window gave it.
};

// Calls `visit(place in the window, place in the input)` for the cells outside the padding.
template <class Visit>
void for_each_tap(const Layer& layer, Index pixel, const Visit& visit) {
  const Index top = pixel / layer.side - layer.window / 2;
  const Index left = pixel % layer.side - layer.window / 2;
  Index tap = 0;
  for (Index channel = 0; channel < layer.channels; ++channel) {
    for (Index y = top; y < top + layer.window; ++y) {
      for (Index x = left; x < left + layer.window; ++x, ++tap) {
        if (y < 0 || y >= layer.side || x < 0 || x >= layer.side) continue;
        visit(tap, (channel * layer.side + y) * layer.side + x);
      }
    }
  }
}

Vector window_at(const Layer& layer, const Vector& input, Index pixel) {
  Vector cells(layer.weights_per_unit());
  for_each_tap(layer, pixel, [&](Index tap, Index cell) { cells[tap] = input[cell]; });
  return cells;
}

void forward(const Layer& layer, std::span<const double> parameters, Trace& trace) {
  const Index taps = layer.weights_per_unit();
  const Index pool = layer.is_dense() ? 1 : 2;
  const Index side = layer.side / pool;
  trace.output.assign(layer.units * side * side, -HUGE_VAL);
  trace.winners.resize(trace.output.size());
  for (Index y = 0; y < side * pool; ++y) {
    for (Index x = 0; x < side * pool; ++x) {
      const Vector window = window_at(layer, trace.input, y * layer.side + x);
      for (Index unit = 0; unit < layer.units; ++unit) {
        const double value = dot(parameters.subspan(unit * taps, taps), window) +
                             parameters[layer.units * taps + unit];
        const Index cell = (unit * side + y / pool) * side + x / pool;
        if (value <= trace.output[cell]) continue;
        trace.output[cell] = value;
        trace.winners[cell] = y * layer.side + x;
      }
    }
  }
}

// Returns the gradient of the input.
Vector backward(const Layer& layer, std::span<const double> parameters, const Trace& trace,
                const Vector& dy, std::span<double> gradient) {
  const Index taps = layer.weights_per_unit();
  const Index cells_per_unit = std::ssize(dy) / layer.units;
  Vector dx(trace.input.size());
  for (Index output = 0; output < std::ssize(dy); ++output) {
    const double slope = dy[output];
    if (slope == 0) continue;
    const Index unit = output / cells_per_unit;
    gradient[layer.units * taps + unit] += slope;
    for_each_tap(layer, trace.winners[output], [&](Index tap, Index cell) {
      gradient[unit * taps + tap] += slope * trace.input[cell];
      dx[cell] += slope * parameters[unit * taps + tap];
    });
  }
  return dx;
}

Vector cross_entropy_gradient(Vector logits, Index label) {
  const double highest = std::ranges::max(logits);
  double total = 0;
  for (double& cell : logits) {
    cell = std::exp(cell - highest);
    total += cell;
  }
  for (double& cell : logits) cell /= total;
  logits.at(label) -= 1;
  return logits;
}

}  // namespace

void add_lenet_gradient(const Layers& layers, std::span<const double> parameters, Vector image,
                        Index label, std::span<double> gradient) {
  std::vector<Trace> traces(layers.size());
  Vector x = std::move(image);
  Index first = 0;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    traces[i].first_parameter = first;
    traces[i].input = x;
    forward(layers[i], parameters.subspan(first), traces[i]);
    first += layers[i].units * (layers[i].weights_per_unit() + 1);
    x = traces[i].output;
    for (double& cell : x) cell = std::max(cell, 0.0);
  }

  Vector dy = cross_entropy_gradient(traces.back().output, label);
  for (std::size_t i = layers.size(); i-- > 0;) {
    const Trace& trace = traces[i];
    dy = backward(layers[i], parameters.subspan(trace.first_parameter), trace, dy,
                  gradient.subspan(trace.first_parameter));
    for (std::size_t cell = 0; cell < dy.size(); ++cell) {
      if (trace.input[cell] <= 0) dy[cell] = 0;
    }
  }
}

}  // namespace bench
