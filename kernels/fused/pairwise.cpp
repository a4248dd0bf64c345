#include "kernels/fused/pairwise.hpp"

#include <algorithm>
#include <utility>

namespace spillway::kernels {
namespace {

bool is_pairwise(const Program& program) {
  const auto needs_rows = [](const Instruction& step) {
    return step.code == Code::product || step.code == Code::reduce_row ||
           (step.code == Code::load && step.wide && step.varies);
  };
  const auto can_turn = [](const Output& output) {
    return output.sink == Sink::per_row && !finds_position(output.reduction);
  };
  return std::ranges::none_of(program.instructions, needs_rows) &&
         std::ranges::all_of(program.outputs, can_turn);
}

}  // namespace

std::optional<Program> turned(const Program& program) {
  if (!is_pairwise(program)) return std::nullopt;
  Program other = program;
  std::vector<Instruction>& steps = other.instructions;
  steps.clear();
  const auto add = [&](const Instruction& step) {
    steps.push_back(step);
    return static_cast<ValueId>(steps.size() - 1);
  };
  const auto widened = [&](ValueId value) {
    const Instruction its = steps[value];
    return its.wide ? value : add({Code::spread, its.type, true, its.varies, {}, {}, 0, {value}});
  };
  std::vector<ValueId> places;
  places.reserve(program.instructions.size());
  for (Instruction step : program.instructions) {
    if (step.code == Code::spread) {
      places.push_back(places[step.operands[0]]);
      continue;
    }
    std::swap(step.wide, step.varies);
    if (step.code == Code::row_position || step.code == Code::col_position) {
      step.code = step.wide ? Code::col_position : Code::row_position;
    }
    if (step.code == Code::map) {
      step.varies = false;
      for (int i = 0; i < arity(step.operation); ++i) {
        ValueId& operand = step.operands.at(i);
        operand = step.wide ? widened(places[operand]) : places[operand];
        step.varies = step.varies || steps[operand].varies;
      }
    }
    places.push_back(add(step));
  }
  for (Output& output : other.outputs) {
    output.sink = Sink::per_col;
    output.value = widened(places[output.value]);
  }
  return other;
}

RegionProblem turned(RegionProblem problem) {
  std::swap(problem.rows, problem.cols);
  std::swap(problem.row_origin, problem.col_origin);
  for (Strides& input : problem.inputs) input = input.transposed();
  problem.transposed = problem.nearby = 0;
  return problem;
}

}  // namespace spillway::kernels
