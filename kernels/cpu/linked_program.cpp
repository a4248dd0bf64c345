#include "kernels/cpu/linked_program.hpp"

#include <utility>

namespace spillway::kernels::cpu {
namespace {

LinkedStep link(const Program& program, const Instruction& step) {
  const ElementType from = program.instructions[step.operands[0]].type;
  if (step.code == Code::reduce_row)
    return {.row_reduction = find_reduce_loops({step.reduction, from})};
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

}  // namespace

LinkedProgram::LinkedProgram(Program source) : program(std::move(source)) {
  std::vector<bool> is_read(program.instructions.size());
  for (const Instruction& step : program.instructions) {
    const LinkedStep& linked = steps.emplace_back(link(program, step));
    if (linked.row_map != nullptr) {
      is_read[linked.wide] = true;
    } else {
      for (const ValueId operand : step.operands) is_read[operand] = true;
    }
  }
  for (const Output& output : program.outputs) {
    closings.push_back(find_reduce_loops(program.part_kind(output)));
    is_read[output.value] = true;
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Instruction& step = program.instructions[i];
    if (step.code == Code::spread && !is_read[i]) continue;
    (step.varies ? for_each_strip : once).push_back(static_cast<ValueId>(i));
  }
}

}  // namespace spillway::kernels::cpu
