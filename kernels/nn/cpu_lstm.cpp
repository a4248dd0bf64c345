#include <algorithm>
#include <cmath>

#include "kernels/machine/cpu_kernel.hpp"
#include "kernels/nn/cpu_layers.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels::nn {
namespace {

/// Sequences that one thread takes through all the steps.
constexpr Index group_size = 32;

template <class T>
T logistic(T x) {
  return 1 / (1 + std::exp(-x));
}

/// One launch. Its scratch has, for each step of each sequence, the gates and the two states that
/// the step began with. Going backwards, gates give way to the gradients of their arguments.
template <class T>
class Unrolled {
 public:
  Unrolled(const Lstm& problem, const Launch& launch)
      : problem_(problem),
        launch_(&launch),
        steps_(problem.steps),
        hidden_(problem.hidden),
        width_(Lstm::gates * hidden_),
        gates_(as<T>(launch.scratch)),
        earlier_hidden_(gates_ + problem.sequences * steps_ * width_),
        earlier_cell_(earlier_hidden_ + problem.sequences * steps_ * hidden_) {}

  /// Takes `count` sequences from `first` on. The states live in their output blocks.
  void forward(Index first, Index count) const {
    T* hidden = start_from(Lstm::initial_hidden, Lstm::hidden_state, first, count);
    T* cell = start_from(Lstm::initial_cell, Lstm::cell_state, first, count);
    for (Index row = first * steps_; row < (first + count) * steps_; ++row) {
      std::copy_n(input(Lstm::bias), width_, gates_ + row * width_);
    }
    const Index inputs = problem_.inputs;
    multiply<T>(count * steps_, width_, inputs,
                {input(Lstm::data) + first * steps_ * inputs, inputs},
                {input(Lstm::input_weights), inputs, true}, gates_at(first, 0), width_, true);
    for (Index step = 0; step < steps_; ++step) {
      multiply<T>(count, width_, hidden_, {hidden, hidden_},
                  {input(Lstm::recurrent_weights), hidden_, true}, gates_at(first, step),
                  steps_ * width_, true);
      for (Index i = 0; i < count; ++i) {
        advance(first + i, step, hidden + i * hidden_, cell + i * hidden_);
      }
    }
  }

  /// After `forward`. The output blocks of the states now carry their gradients.
  void backward(Index first, Index count) const {
    T* d_hidden = start_from(Lstm::last_hidden_gradient, Lstm::hidden_state, first, count);
    T* d_cell = start_from(Lstm::last_cell_gradient, Lstm::cell_state, first, count);
    for (Index step = steps_; step-- > 0;) {
      for (Index i = 0; i < count; ++i) {
        retreat(first + i, step, d_hidden + i * hidden_, d_cell + i * hidden_);
      }
      multiply<T>(count, hidden_, width_, {gates_at(first, step), steps_ * width_},
                  {input(Lstm::recurrent_weights), hidden_}, d_hidden, hidden_, false);
    }
    const Index inputs = problem_.inputs;
    multiply<T>(count * steps_, inputs, width_, {gates_at(first, 0), width_},
                {input(Lstm::input_weights), inputs},
                output(Lstm::sequence) + first * steps_ * inputs, inputs, false);
  }

  /// After `backward` on all sequences: the gradients of one gate's weights.
  void sum_weights(Index gate) const {
    const Index rows = problem_.sequences * steps_;
    const Index inputs = problem_.inputs;
    const Index unit = gate * hidden_;
    const Factor<T> d_gate{gates_ + unit, width_, true};
    T* sums = output(Lstm::weights);
    multiply<T>(hidden_, inputs, rows, d_gate, {input(Lstm::data), inputs}, sums + unit * inputs,
                inputs, false);
    multiply<T>(hidden_, hidden_, rows, d_gate, {earlier_hidden_, hidden_},
                sums + problem_.recurrent_offset() + unit * hidden_, hidden_, false);
    T* d_bias = sums + problem_.bias_offset() + unit;
    std::fill_n(d_bias, hidden_, T{0});
    for (Index row = 0; row < rows; ++row) {
      for (Index j = 0; j < hidden_; ++j) d_bias[j] += d_gate.cells[row * width_ + j];
    }
  }

 private:
  [[nodiscard]] const T* input(Lstm::Input which) const { return as<T>(launch_->inputs[which]); }
  [[nodiscard]] T* output(Lstm::Output which) const { return as<T>(launch_->outputs[which]); }
  [[nodiscard]] T* gates_at(Index sequence, Index step) const {
    return gates_ + (sequence * steps_ + step) * width_;
  }

  [[nodiscard]] T* start_from(Lstm::Input from, Lstm::Output to, Index first, Index count) const {
    T* state = output(to) + first * hidden_;
    std::copy_n(input(from) + first * hidden_, count * hidden_, state);
    return state;
  }

  void advance(Index sequence, Index step, T* hidden, T* cell) const {
    const Index at = (sequence * steps_ + step) * hidden_;
    std::copy_n(hidden, hidden_, earlier_hidden_ + at);
    std::copy_n(cell, hidden_, earlier_cell_ + at);
    for (Index j = 0; j < hidden_; ++j) {
      T* gate = gates_at(sequence, step) + j;
      const T in = gate[0] = logistic(gate[0]);
      const T forget = gate[hidden_] = logistic(gate[hidden_]);
      const T candidate = gate[2 * hidden_] = std::tanh(gate[2 * hidden_]);
      const T out = gate[3 * hidden_] = logistic(gate[3 * hidden_]);
      cell[j] = forget * cell[j] + in * candidate;
      hidden[j] = out * std::tanh(cell[j]);
    }
    if (!problem_.backward) std::copy_n(hidden, hidden_, output(Lstm::sequence) + at);
  }

  void retreat(Index sequence, Index step, const T* d_hidden, T* d_cell) const {
    const Index at = (sequence * steps_ + step) * hidden_;
    for (Index j = 0; j < hidden_; ++j) {
      T* gate = gates_at(sequence, step) + j;
      const T in = gate[0];
      const T forget = gate[hidden_];
      const T candidate = gate[2 * hidden_];
      const T out = gate[3 * hidden_];
      const T earlier = earlier_cell_[at + j];
      const T squashed = std::tanh(forget * earlier + in * candidate);
      const T dh = d_hidden[j] + input(Lstm::output_gradient)[at + j];
      const T dc = d_cell[j] + dh * out * (1 - squashed * squashed);
      gate[0] = dc * candidate * in * (1 - in);
      gate[hidden_] = dc * earlier * forget * (1 - forget);
      gate[2 * hidden_] = dc * in * (1 - candidate * candidate);
      gate[3 * hidden_] = dh * squashed * out * (1 - out);
      d_cell[j] = dc * forget;
    }
  }

  Lstm problem_;
  const Launch* launch_;
  Index steps_, hidden_, width_;
  T* gates_;
  T* earlier_hidden_;
  T* earlier_cell_;
};

}  // namespace

std::size_t scratch_bytes(const Lstm& problem) {
  return size_of(problem.type) * problem.sequences * problem.steps * problem.hidden *
         (Lstm::gates + 2);
}

template <class T>
void run(CpuMachine& /*machine*/, const Lstm& problem, const Launch& launch) {
  const Unrolled<T> unrolled(problem, launch);
  cpu::for_each_index(device::ceil_div<Index>(problem.sequences, group_size), [&](Index group) {
    const Index first = group * group_size;
    const Index count = std::min(group_size, problem.sequences - first);
    unrolled.forward(first, count);
    if (problem.backward) unrolled.backward(first, count);
  });
  if (!problem.backward) return;
  cpu::for_each_index(Lstm::gates, [&](Index gate) { unrolled.sum_weights(gate); });
}

template void run<float>(CpuMachine&, const Lstm&, const Launch&);
template void run<double>(CpuMachine&, const Lstm&, const Launch&);

}  // namespace spillway::kernels::nn
