#include "scheduler/run.hpp"

#include <algorithm>
#include <map>

#include "device/fork.hpp"
#include "device/sizes.hpp"
#include "scheduler/task.hpp"

namespace spillway::scheduler {
namespace {

/// Copies each input to its target in the one output.
class JoinKernel final : public device::Kernel {
 public:
  using Targets = std::vector<Run::Target>;

  [[nodiscard]] std::string_view name() const override { return "join"; }

  void launch(device::Stream& stream, std::vector<device::Launch> batch) const override {
    for (const device::Launch& job : batch) {
      const auto& targets = job.arguments_as<Targets>();
      for (std::size_t i = 0; i < targets.size(); ++i) {
        stream.copy(job.outputs[0] + targets[i].offset_bytes, job.inputs[i], targets[i].size_bytes);
      }
    }
  }
};

}  // namespace

std::size_t Run::scratch_bytes() const {
  std::size_t total = 0;
  for (const device::Call& job : jobs) total += device::aligned(job.scratch_bytes);
  return total;
}

void Run::launch(device::Stream& stream, const device::Launch& whole) const {
  const device::Kernel& kernel = *jobs.front().kernel;
  const std::size_t input_count = inputs_per_job();
  std::byte* scratch = whole.scratch;
  for (std::size_t first = 0; first < jobs.size(); first += kernel.batch_limit()) {
    std::vector<device::Launch> batch(std::min(kernel.batch_limit(), jobs.size() - first));
    for (std::size_t job = first; device::Launch & its : batch) {
      its.arguments = jobs[job].arguments;
      its.parameters = whole.parameters;
      for (std::size_t i = 0; i < input_count; ++i) {
        its.inputs.push_back(whole.inputs[inputs[job * input_count + i]]);
      }
      for (std::size_t i = 0; i < sources.size(); ++i) {
        const Target& target = targets[job * sources.size() + i];
        its.outputs.push_back(whole.outputs[target.output] + target.offset_bytes);
      }
      its.scratch = scratch;
      scratch += device::aligned(jobs[job++].scratch_bytes);
    }
    kernel.launch(stream, std::move(batch));
  }
}

TaskList split_run(const Task& whole) {
  const Run& run = *whole.run;
  TaskList tasks;
  const auto add = [&](device::Call call) -> Task& {
    Task& task = tasks.emplace_back();
    task.call = std::move(call);
    task.label = whole.label;
    task.serial = whole.serial + tasks.size() - 1;
    task.generation = whole.generation;
    task.sweep = whole.sweep;
    task.in_loop = whole.in_loop;
    return task;
  };
  std::map<std::uint32_t, std::pair<JoinKernel::Targets, std::vector<BlockPtr>>> joins;
  auto input = run.inputs.begin();
  auto target = run.targets.begin();
  for (const device::Call& job : run.jobs) {
    Task& task = add(job);
    task.call.parameters = whole.call.parameters;
    task.step = task.serial;
    while (task.inputs.size() < run.inputs_per_job()) task.inputs.push_back(whole.inputs[*input++]);
    for (const std::uint64_t sources : run.sources) {
      BlockPtr block = whole.outputs[target->output].block;
      if (target->size_bytes != block->size_bytes) {
        block = device::make_process_owned<Block>(*block->memory, target->size_bytes, false);
        joins[target->output].first.push_back(*target);
        joins[target->output].second.push_back(block);
      }
      task.outputs.push_back({std::move(block), sources});
      ++target;
    }
  }
  for (auto& [output, parts] : joins) {
    Task& task = add({std::make_shared<JoinKernel>(),
                      std::make_shared<const JoinKernel::Targets>(std::move(parts.first))});
    task.inputs = std::move(parts.second);
    task.outputs.push_back({whole.outputs[output].block});
    task.is_counted = false;
  }
  return tasks;
}

}  // namespace spillway::scheduler
