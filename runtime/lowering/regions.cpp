// Fused regions: grouping sinks into kernels, and sweeping a kernel over its domain.
#include <bit>
#include <map>
#include <utility>

#include "runtime/lowering/lowering.hpp"

namespace spillway::runtime {
namespace {

using kernels::Sink;

/// How many blocks of the domain contribute to each block of an output.
Index parts_per_result(Sink sink, const Layout& domain) {
  switch (sink) {
    case Sink::whole: return domain.block_count();
    case Sink::per_row: return domain.cols.count();
    case Sink::per_col: return domain.rows.count();
    default: return 1;
  }
}

/// The block of an output that a block of the domain contributes to.
Index result_block(Sink sink, const Layout& domain, Index block) {
  switch (sink) {
    case Sink::whole: return 0;
    case Sink::per_row: return block / domain.cols.count();
    case Sink::per_col: return block % domain.cols.count();
    default: return block;
  }
}

Index result_cells(const kernels::Program& program, const kernels::Output& output,
                   const Rect& rect) {
  switch (output.sink) {
    case Sink::whole: return 1;
    case Sink::per_row: return rect.rows.size();
    case Sink::per_col: return rect.cols.size();
    default: return program.instructions[output.value].wide ? rect.cells() : rect.rows.size();
  }
}

}  // namespace

Fuser Lowering::fuse_alone(TermId sink) {
  for (;;) {
    Fuser fuser(*plan_, domain_of(*plan_, sink));
    const auto obstacle = fuser.add(sink);
    if (!obstacle) return fuser;
    store(*obstacle);
  }
}

std::size_t Lowering::store_fused(std::span<const TermId> sinks) {
  Fuser fuser = fuse_alone(sinks[0]);
  std::size_t taken = 1;
  for (; taken < sinks.size(); ++taken) {
    const TermId next = sinks[taken];
    if (is_done(next)) continue;
    if (!is_fused(next) || domain_of(*plan_, next) != fuser.fusion().domain ||
        !missing_temporaries(next).empty()) {
      break;
    }
    Fuser joined = fuser;
    if (joined.add(next)) break;
    fuser = std::move(joined);
  }
  sweep(link(fuser.fusion()));
  return taken;
}

Lowering::Kernel Lowering::link(Fusion fusion) {
  for (const Fusion::Input& input : fusion.inputs) prepare(input.edge.term);
  kernels::Region& region = engine_->kernels().region(fusion.program);
  auto scalars = std::make_shared<const std::vector<std::uint64_t>>(std::move(fusion.scalars));
  return {std::move(fusion), &region, std::move(scalars)};
}

Blocks Lowering::add_task(const Kernel& kernel, const Rect& rect, Step& step) const {
  const Fusion& fusion = kernel.fusion;
  kernels::RegionProblem problem{static_cast<int>(rect.rows.size()),
                                 static_cast<int>(rect.cols.size()),
                                 rect.rows.begin,
                                 rect.cols.begin,
                                 {}};
  problem.inner = static_cast<int>(fusion.inner);
  problem.alone = fusion.domain.block_count() == 1;
  Blocks inputs;
  inputs.reserve(fusion.inputs.size());
  problem.inputs.reserve(fusion.inputs.size());
  for (const Fusion::Input& input : fusion.inputs) {
    using Role = Fusion::Input::Role;
    Rect operand = input.view.of(rect);
    (input.role == Role::left ? operand.cols : operand.rows) = {0, fusion.inner};
    Tile tile = input.role == Role::cells ? fetch(input.edge, input.view, rect, step)
                                          : fetch(input.edge, operand, step);
    inputs.push_back(std::move(tile.block));
    problem.inputs.push_back(tile.strides);
  }
  Blocks outputs;
  for (std::size_t i = 0; i < fusion.outputs.size(); ++i) {
    const kernels::Output& output = fusion.program.outputs[i];
    const Index cells = result_cells(fusion.program, output, rect);
    if (parts_per_result(output.sink, fusion.domain) == 1) {
      problem.finished |= 1U << i;
      outputs.push_back(step.make_block(term(fusion.outputs[i].term).type, cells));
    } else {
      const std::size_t state_bytes = kernels::state_bytes(fusion.program.part_kind(output));
      outputs.push_back(engine_->scheduler().make_block(cells * state_bytes, false));
    }
  }
  device::Call call = kernel.region->call(std::move(problem));
  call.parameters = kernel.scalars;
  scheduler::Task& task = step.add(std::move(call), std::move(inputs));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    task.outputs.push_back({outputs[i], fusion.outputs[i].sources});
  }
  return outputs;
}

void Lowering::sweep(const Kernel& kernel) {
  const Fusion& fusion = kernel.fusion;
  const Layout& domain = fusion.domain;
  std::vector<Blocks> results;
  results.reserve(fusion.outputs.size());
  for (const Fusion::Output& output : fusion.outputs) {
    results.emplace_back(table_size(term(output.term).layout.block_count()));
  }
  std::vector<Blocks> made(table_size(domain.block_count()));
  std::map<std::pair<std::size_t, Index>, MergeTree> trees;

  const auto build = [&](Index block, scheduler::TaskList& tasks) {
    Step step(*engine_, tasks, domain, block);
    made[block] = add_task(kernel, domain.block(block), step);
  };
  const auto collect = [&](Index block, scheduler::TaskList& tasks) {
    Blocks outputs = std::move(made[block]);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const kernels::Output& output = fusion.program.outputs[i];
      const Term& sink = term(fusion.outputs[i].term);
      const Index index = result_block(output.sink, domain, block);
      const Index parts = parts_per_result(output.sink, domain);
      if (parts > 1) {
        const kernels::MergeProblem merge{fusion.program.part_kind(output),
                                          sink.layout.block(index).cells(), false,
                                          std::bit_cast<double>(sink.formula.bits)};
        Step step(*engine_, tasks, index, sink.layout.block_count());
        const auto tree = trees.try_emplace({i, index}, merge, sink.type, parts).first;
        outputs[i] = tree->second.add(step, std::move(outputs[i]));
        if (outputs[i]) trees.erase(tree);
      }
      results[i][index] = std::move(outputs[i]);
    }
  };
  engine_->scheduler().sweep(made.size(), build, collect);
  for (std::size_t i = 0; i < results.size(); ++i) {
    finish(fusion.outputs[i].term, std::move(results[i]));
  }
}

}  // namespace spillway::runtime
