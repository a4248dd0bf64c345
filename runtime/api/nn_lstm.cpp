// The entry points of the LSTM.
#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>
#include <spillway/nn.hpp>

#include "runtime/api/nn_entry.hpp"
#include "runtime/ops/nn/panels.hpp"

namespace spillway::detail {

// NOLINTBEGIN(google-build-using-namespace): these are their entry points
using namespace runtime;
using namespace runtime::layers;
// NOLINTEND(google-build-using-namespace)

namespace {

using Problem = kernels::nn::Lstm;

constexpr Index most_steps = 65535;  // cuDNN's limit

/// Checks the settings and what both passes take, and returns the problem for one sequence.
Problem check_layer(const Entry& entry, const nn::Lstm& layer, const Handle& x, const Handle& input,
                    const Handle& recurrent, const Handle& bias) {
  const auto [steps, inputs, hidden] = layer;
  if (steps < 1 || steps > most_steps) {
    throw ArgumentError{
        fmt::format("{}: steps is {}; it must be from 1 to {}", entry.name(), steps, most_steps)};
  }
  check_setting(entry.name(), "inputs", inputs, 1);
  check_setting(entry.name(), "hidden", hidden, 1);
  checked_cells(entry.name(), "a sequence's gates", {steps, Problem::gates, hidden});
  // cuDNN keeps two biases.
  checked_cells(entry.name(), "the weights", {Problem::gates, hidden, inputs + hidden + 2});
  entry.expect("x", x, rows(x), checked_cells(entry.name(), "a sequence", {steps, inputs}));
  entry.expect("weights.input", input, Problem::gates * hidden, inputs);
  entry.expect("weights.recurrent", recurrent, Problem::gates * hidden, hidden);
  entry.expect("weights.bias", bias, 1, Problem::gates * hidden);
  return {entry.type(),
          false,
          1,
          static_cast<int>(steps),
          static_cast<int>(inputs),
          static_cast<int>(hidden)};
}

LayerOperand state_or_zeros(const Entry& entry, std::string_view what, Handle state,
                            Index sequences, const nn::Lstm& layer) {
  if (!state.node) return {entry.zeros(sequences, layer.hidden)};
  entry.expect(what, state, sequences, layer.hidden);
  return {std::move(state)};
}

/// The gates count as an operand, since both back ends keep them for every step.
Index widest(const nn::Lstm& layer) {
  return layer.steps * std::max(layer.inputs, Problem::gates * layer.hidden);
}

}  // namespace

Handles<3> lstm(Handles<6> operands, const nn::Lstm& layer) {
  auto& [x, input, recurrent, bias, hidden, cell] = operands;
  return call_layer(
      "lstm", {&x, &input, &recurrent, &bias, &hidden, &cell}, Start::at_once,
      [&](const Entry& entry) -> Handles<3> {
        const Problem problem = check_layer(entry, layer, x, input, recurrent, bias);
        const Index sequences = rows(x);
        std::vector<LayerOperand> inputs{
            {x},
            {input, false},
            {recurrent, false},
            {bias, false},
            state_or_zeros(entry, "initial.hidden", hidden, sequences, layer),
            state_or_zeros(entry, "initial.cell", cell, sequences, layer)};
        const Index y_cols = layer.steps * layer.hidden;
        if (sequences == 0) {
          return {entry.zeros(0, y_cols), entry.zeros(0, layer.hidden),
                  entry.zeros(0, layer.hidden)};
        }
        const std::vector<Handle> results = run_layer(
            problem, std::move(inputs), {widest(layer), {y_cols, layer.hidden, layer.hidden}});
        return {results[Problem::sequence], results[Problem::hidden_state],
                results[Problem::cell_state]};
      },
      4);
}

Handles<6> lstm_backward(Handles<9> operands, const nn::Lstm& layer) {
  auto& [dy, x, input, recurrent, bias, hidden, cell, d_hidden, d_cell] = operands;
  return call_layer(
      "lstm_backward", {&dy, &x, &input, &recurrent, &bias, &hidden, &cell, &d_hidden, &d_cell},
      Start::at_once,
      [&](const Entry& entry) -> Handles<6> {
        Problem problem = check_layer(entry, layer, x, input, recurrent, bias);
        problem.backward = true;
        const Index sequences = rows(x);
        entry.expect("dy", dy, sequences, layer.steps * layer.hidden);
        std::vector<LayerOperand> inputs{
            {x},
            {input, false},
            {recurrent, false},
            {bias, false},
            state_or_zeros(entry, "initial.hidden", hidden, sequences, layer),
            state_or_zeros(entry, "initial.cell", cell, sequences, layer),
            {dy},
            state_or_zeros(entry, "d_last.hidden", d_hidden, sequences, layer),
            state_or_zeros(entry, "d_last.cell", d_cell, sequences, layer)};
        const Index units = Problem::gates * layer.hidden;
        if (sequences == 0) {
          return {entry.zeros(0, cols(x)),          entry.zeros(units, layer.inputs),
                  entry.zeros(units, layer.hidden), entry.zeros(1, units),
                  entry.zeros(0, layer.hidden),     entry.zeros(0, layer.hidden)};
        }
        const std::vector<Handle> results = run_layer(
            problem, std::move(inputs),
            {widest(layer), {cols(x), layer.hidden, layer.hidden}, problem.weight_cells()});
        return {results[Problem::sequence],
                unpack(results.back(), 0, units, layer.inputs),
                unpack(results.back(), problem.recurrent_offset(), units, layer.hidden),
                unpack(results.back(), problem.bias_offset(), 1, units),
                results[Problem::hidden_state],
                results[Problem::cell_state]};
      },
      5);
}

}  // namespace spillway::detail
