#include "runtime/lowering/fused_sweep.hpp"

#include <bit>
#include <map>
#include <utility>

#include "runtime/lowering/merge_tree.hpp"
#include "runtime/lowering/runs.hpp"

namespace spillway::runtime {
namespace {

using scheduler::TaskList;

class FusedSweep {
 public:
  FusedSweep(const Binding& binding, const BoundKernel& kernel, bool keeps_first)
      : binding_(&binding),
        engine_(&binding.engine()),
        kernel_(&kernel),
        dealing_(kernel.domain, engine_->site_count()),
        first_kept_(keeps_first ? 0 : 1),
        outputs_(kernel.fusion().outputs.size()),
        results_(outputs_) {
    for (std::size_t i = first_kept_; i < outputs_; ++i) {
      results_[i].resize(table_size(sink(i).layout.block_count()));
    }
  }

  std::vector<Blocks> run() {
    if (const auto table = job_table(*binding_, *kernel_)) {
      engine_->scheduler().sweep(
          table->waves.size(), [](Index /*wave*/, TaskList& /*tasks*/) {},
          [&](Index wave, TaskList& tasks) { add_runs(table->waves[wave], tasks); });
    } else {
      add_steps();
    }
    return std::move(results_);
  }

 private:
  [[nodiscard]] const Term& sink(std::size_t output) const {
    return binding_->term(kernel_->fusion().outputs[output].term);
  }

  void add_steps() {
    const Layout& domain = kernel_->domain;
    const std::size_t count = table_size(domain.block_count());
    std::vector<Blocks> made(std::min(count, scheduler::Scheduler::steps_per_wave));
    const auto build = [&](Index turn, TaskList& tasks) {
      const Index block = dealing_.index_at(turn);
      Step step(*engine_, tasks, dealing_, block);
      made[turn % made.size()] = binding_->add_task(*kernel_, domain.block(block), step);
    };
    const auto follow = [&](Index turn, TaskList& tasks) {
      Blocks outputs = std::move(made[turn % made.size()]);
      for (std::size_t i = 0; i < outputs_; ++i)
        collect(dealing_.index_at(turn), i, {std::move(outputs[i])}, tasks);
    };
    engine_->scheduler().sweep(count, build, follow);
  }

  void add_runs(const JobTable::Wave& wave, TaskList& tasks) {
    std::vector<const Blocks*> loads;
    for (const Fusion::Load& load : kernel_->fusion().loads) {
      loads.push_back(binding_->term(load.edge.term).blocks.get());
    }
    std::vector<Partial> made(wave.jobs.size() * outputs_);
    for (const JobTable::Group& group : wave.groups) {
      scheduler::Task& task = tasks.emplace_back();
      task.run = group.run;
      task.call = {group.run->jobs[0].kernel, nullptr, group.scratch_bytes, kernel_->scalars};
      task.shard = group.site;
      task.follows_inputs = false;
      task.inputs.reserve(group.inputs.size());
      for (const auto [load, block] : group.inputs) task.inputs.push_back((*loads[load])[block]);
      task.outputs.reserve(group.outputs.size());
      for (const auto [size_bytes, sharded] : group.outputs) {
        task.outputs.push_back({engine_->scheduler().make_block(size_bytes, sharded)});
      }
      auto target = group.run->targets.begin();
      for (const Index job : group.jobs) {
        for (std::size_t i = 0; i < outputs_; ++i, ++target) {
          made[(job - wave.jobs.begin) * outputs_ + i] = {task.outputs[target->output].block,
                                                          target->offset_bytes};
        }
      }
    }
    auto part = made.begin();
    for (Index job = wave.jobs.begin; job < wave.jobs.end; ++job) {
      const Index block = dealing_.index_at(job);
      for (std::size_t i = 0; i < outputs_; ++i) collect(block, i, std::move(*part++), tasks);
    }
  }

  /// Takes what a block of the domain gave for an output.
  void collect(Index block, std::size_t output, Partial part, TaskList& tasks) {
    if (output < first_kept_) return;
    const Index index = kernel_->result_block(output, block);
    const Index parts = kernel_->parts_per_result(output);
    BlockPtr& result = results_[output][index];
    if (parts == 1) {
      result = std::move(part.block);
      return;
    }
    auto tree = trees_.find({output, index});
    if (tree == trees_.end()) {
      tree = trees_.emplace(std::pair(output, index), plant(output, index, block)).first;
    }
    Step step(*engine_, tasks, Dealing(std::ssize(results_[output]), dealing_.sites()), index);
    result = tree->second.add(step, kernel_->part_number(output, block), std::move(part));
    if (result) trees_.erase(tree);
  }

  [[nodiscard]] MergeTree plant(std::size_t output, Index index, Index block) const {
    const kernels::Program& program = kernel_->fusion().program;
    const Term& term = sink(output);
    const auto divisor = std::bit_cast<double>(term.parameters.of(binding_->plan().parameters)[0]);
    return {{program.part_kind(program.outputs[output]), term.layout.block(index).cells(), false,
             divisor},
            term.type,
            kernel_->parts_per_result(output),
            kernel_->output_bytes(output, kernel_->domain.block(block)),
            *engine_};
  }

  const Binding* binding_;
  Engine* engine_;
  const BoundKernel* kernel_;
  Dealing dealing_;
  std::size_t first_kept_, outputs_;
  std::vector<Blocks> results_;
  std::map<std::pair<std::size_t, Index>, MergeTree> trees_;
};

}  // namespace

std::vector<Blocks> sweep_fused(const Binding& binding, const BoundKernel& kernel,
                                bool keeps_first) {
  return FusedSweep(binding, kernel, keeps_first).run();
}

}  // namespace spillway::runtime
