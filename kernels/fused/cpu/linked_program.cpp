#include "kernels/fused/cpu/linked_program.hpp"

#include <utility>

namespace spillway::kernels::cpu {
namespace {

LinkedReduction link_reduction(const LinkedProgram& linked, Reduction reduction, Sink sink,
                               ValueId value) {
  const Instruction& step = linked.program.instructions[value];
  if (reduction == Reduction::sum && step.code == Code::map &&
      step.operation == Operation::multiply) {
    const LinkedStep& product = linked.steps[value];
    if (sink == Sink::per_row && product.map != nullptr) {
      return {find_product_sum_loops(step.type), step.operands[0], step.operands[1]};
    }
    if (sink == Sink::per_col && product.row_map != nullptr) {
      return {find_product_sum_loops(step.type), product.wide, product.narrow};
    }
  }
  return {find_reduce_loops({reduction, step.type}), value};
}

LinkedStep link(const LinkedProgram& linked, const Instruction& step) {
  const Program& program = linked.program;
  const ElementType from = program.instructions[step.operands[0]].type;
  if (step.code == Code::reduce_row) {
    return {.row_reduction =
                link_reduction(linked, step.reduction, Sink::per_row, step.operands[0])};
  }
  if (step.code != Code::map) return {};
  for (int side = 0; side < 2 && arity(step.operation) == 2; ++side) {
    const Instruction& operand = program.instructions[step.operands.at(side)];
    if (operand.code != Code::spread) continue;
    if (const RowMapLoop loop = find_row_map_loop(step.operation, from, side == 0)) {
      return {.row_map = loop, .wide = step.operands.at(1 - side), .narrow = operand.operands[0]};
    }
  }
  return {.map = find_map_loop(step.operation, from, step.type)};
}

std::vector<bool> find_read_values(const LinkedProgram& linked) {
  std::vector<bool> is_read(linked.steps.size());
  const auto note = [&](const LinkedReduction& reduction) {
    is_read[reduction.cells] = true;
    if (reduction.factors) is_read[*reduction.factors] = true;
  };
  for (const LinkedReduction& closing : linked.closings) note(closing);
  for (std::size_t i = is_read.size(); i-- > 0;) {
    if (!is_read[i]) continue;
    const LinkedStep& step = linked.steps[i];
    const Instruction& instruction = linked.program.instructions[i];
    if (instruction.code == Code::reduce_row) {
      note(step.row_reduction);
    } else if (step.row_map != nullptr) {
      is_read[step.wide] = is_read[step.narrow] = true;
    } else {
      for (const ValueId operand : instruction.operands) is_read[operand] = true;
    }
  }
  return is_read;
}

}  // namespace

LinkedProgram::LinkedProgram(Program source) : program(std::move(source)) {
  for (const Instruction& step : program.instructions) steps.push_back(link(*this, step));
  for (const Output& output : program.outputs) {
    closings.push_back(link_reduction(*this, output.reduction, output.sink, output.value));
  }
  const std::vector<bool> is_read = find_read_values(*this);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!is_read[i]) continue;
    (program.instructions[i].varies ? for_each_strip : once).push_back(static_cast<ValueId>(i));
  }
}

}  // namespace spillway::kernels::cpu
