#include "runtime/lowering/ending.hpp"

#include <utility>

#include "runtime/lowering/kernel_reads.hpp"

namespace spillway::runtime {

const BoundKernel* kernel_to_end(const Binding& binding, Edge input) {
  const Term& term = binding.term(input.term);
  const int index = binding.schedule().kernel_of[input.term];
  if (input.transposed || term.blocks || term.recipe || index == Schedule::no_kernel)
    return nullptr;
  const BoundKernel& kernel = binding.kernel(index);
  const kernels::Program& program = kernel.fusion().program;
  const bool suits = kernel.domain == term.layout && kernel.fusion().suits_tiles(term.type) &&
                     !program.reduces() && program.input_count < kernels::Program::max_inputs;
  return suits ? &kernel : nullptr;
}

void add_ending(const Binding& binding, Edge input, const Rect& rect, Ending ending, Step& step) {
  const BoundKernel* kernel = kernel_to_end(binding, input);
  kernels::Program program;
  kernels::RegionProblem problem;
  Blocks blocks;
  kernels::ValueId cells = 0;
  if (kernel != nullptr) {
    KernelReads reads(binding, *kernel, rect, step, true);
    program = kernel->fusion().program;
    cells = program.outputs[0].value;
    problem = kernel->problem(rect);
    reads.describe(problem);
    blocks = reads.take_blocks();
  } else {
    Tile tile = binding.pull(input, rect, step);
    program = {
        .instructions = {{.type = binding.term(input.term).type, .wide = true, .varies = true}},
        .outputs = {},
        .input_count = 1};
    problem = {static_cast<int>(rect.rows.size()),
               static_cast<int>(rect.cols.size()),
               rect.rows.begin,
               rect.cols.begin,
               {tile.strides}};
    blocks = {std::move(tile.block)};
  }
  program.is_tiled = true;
  program.outputs = std::move(ending.outputs);
  for (kernels::Output& output : program.outputs) output.value = cells;
  if (ending.factor) {
    program.outputs[0].factor = program.input_count++;
    problem.inputs.push_back(ending.factor->strides);
    blocks.push_back(std::move(ending.factor->block));
  }
  problem.widths.assign(program.outputs.size(), ending.width);
  problem.stretch = ending.stretches.length;
  problem.finished = ending.is_finished ? ~0U : 0;
  scheduler::Task& task = step.add(step.kernels().region(program).call(std::move(problem)),
                                   std::move(blocks), ending.results);
  if (kernel == nullptr) return;
  task.call.parameters = kernel->scalars;
  task.follows_inputs = task.follows_inputs && kernel->follows_inputs;
}

}  // namespace spillway::runtime
