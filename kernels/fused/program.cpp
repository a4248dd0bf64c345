#include "kernels/fused/program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace spillway::kernels {

bool Program::reduces_rows() const {
  return std::ranges::find(instructions, Code::reduce_row, &Instruction::code) !=
         instructions.end();
}

bool Program::reduces() const {
  return reduces_rows() ||
         std::ranges::any_of(outputs, [](const Output& its) { return its.sink != Sink::store; });
}

bool Program::has_room_for(Sink sink) const {
  if (outputs.size() < max_large_outputs) return true;
  // Scalars stay in registers, and with more a second pass is quicker than so few threads.
  constexpr std::size_t most_scalar_bytes = 160;
  std::size_t scalar_bytes = 0;
  for (const Instruction& step : instructions) {
    if (step.code == Code::scalar) scalar_bytes += size_of(step.type);
  }
  const std::size_t numbers = std::ranges::count(outputs, Sink::whole, &Output::sink);
  return outputs.size() < max_outputs && scalar_bytes <= most_scalar_bytes &&
         (sink == Sink::whole || outputs.size() - numbers < max_large_outputs);
}

bool Program::uses_positions() const {
  const auto makes = [](const Instruction& step) {
    return step.code == Code::row_position || step.code == Code::col_position ||
           (step.code == Code::reduce_row && finds_position(step.reduction));
  };
  return std::ranges::any_of(instructions, makes) ||
         std::ranges::any_of(outputs, finds_position, &Output::reduction);
}

bool Program::ends_in(Sink sink) const {
  return std::ranges::find(outputs, sink, &Output::sink) != outputs.end();
}

bool Program::has_factor(Sink sink) const {
  return std::ranges::any_of(outputs,
                             [&](const Output& its) { return its.sink == sink && its.factor; });
}

std::optional<ElementType> Program::tile_type() const {
  const auto product = std::ranges::find(instructions, Code::product, &Instruction::code);
  if (product != instructions.end()) return product->type;
  for (const Output& output : outputs) {
    if (output.factor || output.sink == Sink::best) return instructions[output.value].type;
  }
  return std::nullopt;
}

bool Program::can_go_by_tiles(Index cols) const {
  const auto cell_bytes = static_cast<Index>(size_of(tile_type().value()));
  return can_stream_rows() ||
         cols <= (has_factor(Sink::per_col) ? narrow_tile_cols : tile_row_bytes / cell_bytes);
}

std::vector<int> Program::phases() const {
  std::vector<int> phases;
  phases.reserve(instructions.size());
  for (const Instruction& step : instructions) {
    const int operands = step.code == Code::map ? arity(step.operation)
                         : step.code == Code::spread || step.code == Code::reduce_row ? 1
                                                                                      : 0;
    int phase = 0;
    for (int i = 0; i < operands; ++i) phase = std::max(phase, phases[step.operands.at(i)]);
    phases.push_back(phase + (step.code == Code::reduce_row ? 1 : 0));
  }
  return phases;
}

// Streamed columns keep their states only if the kernel goes down them, and so not along rows.
bool Program::can_stream_rows() const {
  if (!reduces_rows()) return true;
  for (std::size_t i = 0; const int phase : phases()) {
    if (instructions[i++].wide && phase > 0) return false;
  }
  return !ends_in(Sink::per_col);
}

std::vector<std::size_t> Program::input_cell_bytes() const {
  std::vector<std::size_t> bytes(input_count);
  for (const Instruction& step : instructions) {
    if (step.code != Code::load && step.code != Code::product) continue;
    bytes.at(step.slot) = size_of(step.type);
    if (step.code == Code::product) bytes.at(step.slot + 1) = size_of(step.type);
  }
  for (const auto& [slot, steps] : adjustments) {
    for (const Instruction& step : steps) {
      if (step.code == Code::load) bytes.at(step.slot) = size_of(step.type);
    }
  }
  for (const Output& output : outputs) {
    if (output.factor) bytes.at(*output.factor) = size_of(instructions[output.value].type);
  }
  return bytes;
}

std::string Program::describe() const {
  constexpr std::size_t most_steps = 8;
  std::vector<std::string> steps;
  for (const Instruction& step : instructions) {
    if (step.code == Code::product) {
      const auto work = adjustments.find(step.slot);
      for (std::size_t i = 0; work != adjustments.end() && i < work->second.size(); ++i) {
        if (work->second[i].code == Code::map)
          steps.emplace_back(name_of(work->second[i].operation));
      }
      steps.emplace_back("matmul");
    }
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
                       : output.sink == Sink::best    ? "k "
                                                      : "";
    ends.push_back(output.sink == Sink::store ? "store"
                   : !output.factor           ? fmt::format("{}{}", axis, name_of(output.reduction))
                   : output.reduction == Reduction::sum ? "matmul"
                                                        : "softmax, matmul");
  }
  return fmt::format("{} -> {}", fmt::join(steps, ", "), fmt::join(ends, ", "));
}

}  // namespace spillway::kernels
