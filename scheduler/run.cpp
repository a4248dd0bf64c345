#include "scheduler/run.hpp"

#include "device/fork.hpp"
#include "scheduler/task.hpp"

namespace spillway::scheduler {

using Lies = Run::Value::Lies;

std::vector<device::Launch> bind_batch(const Task& task, const Run::Batch& batch,
                                       const device::Launch& whole) {
  const Run& run = *task.run;
  // All devices share the parameters, and would contend for their count of references.
  const auto owner =
      std::make_shared<const std::pair<decltype(task.run), decltype(task.run_parameters)>>(
          task.run, task.run_parameters);
  // Another core has written them.
  for (const std::uint32_t index : batch) __builtin_prefetch(run.jobs[index].call.arguments.get());
  std::vector<device::Launch> launches(batch.size());
  for (auto launch = launches.begin(); const std::uint32_t index : batch) {
    const Run::Job& job = run.jobs[index];
    launch->arguments = {owner, job.call.arguments.get()};
    if (job.parameters >= 0) launch->parameters = {owner, (*owner->second)[job.parameters].get()};
    for (const std::uint32_t operand : run.operands_of(job)) {
      const Run::Value& value = run.values[operand];
      (launch->inputs.size() < job.inputs ? launch->inputs : launch->outputs)
          .push_back(value.lies == Lies::in_input    ? whole.inputs[value.at]
                     : value.lies == Lies::in_output ? whole.outputs[value.at]
                                                     : whole.scratch + value.at);
    }
    if (job.verdict) launch->verdict = whole.verdict + *job.verdict;
    (launch++)->scratch = whole.scratch + job.scratch_offset;
  }
  return launches;
}

TaskList split_run(const Task& whole) {
  const Run& run = *whole.run;
  Memory& memory = *whole.outputs.front().block->memory;
  std::vector<BlockPtr> blocks;
  blocks.reserve(run.values.size());
  for (const Run::Value& value : run.values) {
    blocks.push_back(value.is_temporary
                         ? device::make_process_owned<Block>(memory, value.size_bytes, false)
                     : value.lies == Lies::in_input ? whole.inputs[value.at]
                                                    : whole.outputs[value.at].block);
  }
  TaskList tasks;
  for (const Run::Job& job : run.jobs) {
    Task& task = tasks.emplace_back();
    task.call = job.call;
    if (job.parameters >= 0) task.call.parameters = (*whole.run_parameters)[job.parameters];
    for (const std::uint32_t operand : run.operands_of(job)) {
      if (task.inputs.size() < job.inputs) {
        task.inputs.push_back(blocks[operand]);
      } else {
        task.outputs.push_back({blocks[operand], run.values[operand].sources});
      }
    }
    task.in_place = job.in_place;
    task.label = job.label ? job.label : whole.label;
    task.serial = whole.serial + tasks.size() - 1;
    task.generation = whole.generation;
    task.sweep = job.sweep != 0 ? job.sweep : whole.sweep;
    task.step = job.step;
  }
  return tasks;
}

}  // namespace spillway::scheduler
