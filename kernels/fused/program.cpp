#include "kernels/fused/program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace spillway::kernels {

bool Program::reduces_rows() const {
  return std::ranges::find(instructions, Code::reduce_row, &Instruction::code) !=
         instructions.end();
}

bool Program::uses_positions() const {
  const auto makes = [](const Instruction& step) {
    return step.code == Code::row_position || step.code == Code::col_position ||
           (step.code == Code::reduce_row && finds_position(step.reduction));
  };
  return std::ranges::any_of(instructions, makes) ||
         std::ranges::any_of(outputs, finds_position, &Output::reduction);
}

std::string Program::describe() const {
  constexpr std::size_t most_steps = 8;
  std::vector<std::string> steps;
  for (const Instruction& step : instructions) {
    if (step.code == Code::product) steps.emplace_back("matmul");
    if (step.code == Code::map) steps.emplace_back(name_of(step.operation));
    if (step.code == Code::reduce_row)
      steps.push_back(fmt::format("row {}", name_of(step.reduction)));
  }
  if (steps.empty()) steps.emplace_back("cells");
  if (steps.size() > most_steps) {
    steps[most_steps - 1] = fmt::format("{} more", steps.size() - most_steps + 1);
    steps.resize(most_steps);
  }
  std::vector<std::string> ends;
  for (const Output& output : outputs) {
    const char* axis = output.sink == Sink::per_row   ? "row "
                       : output.sink == Sink::per_col ? "column "
                                                      : "";
    ends.push_back(output.sink == Sink::store
                       ? "store"
                       : fmt::format("{}{}", axis, name_of(output.reduction)));
  }
  return fmt::format("{} -> {}", fmt::join(steps, ", "), fmt::join(ends, ", "));
}

}  // namespace spillway::kernels
