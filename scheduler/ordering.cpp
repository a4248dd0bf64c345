#include "scheduler/ordering.hpp"

#include <algorithm>

namespace spillway::scheduler {
namespace {

/// A step that is moved must not wait for any task that it overtakes, so every block that it reads
/// must be issued already or be made by the step itself, here.
bool is_resident(TaskList::iterator first, TaskList::iterator last, TierId device) {
  std::vector<const Block*> made;
  std::size_t here_bytes = 0;
  std::size_t away_bytes = 0;
  for (; first != last; ++first) {
    for (const BlockPtr& input : first->inputs) {
      if (std::ranges::count(made, input.get()) != 0) continue;
      if (input->state == Block::State::planned) return false;
      if (!input->sharded) continue;
      (input->copy_in(device) != nullptr ? here_bytes : away_bytes) += input->size_bytes;
    }
    for (const Task::Output& output : first->outputs) made.push_back(output.block.get());
  }
  return here_bytes > 0 && here_bytes >= away_bytes;
}

}  // namespace

bool waits_for_link(const Task& task, TierId host) {
  return std::ranges::any_of(task.inputs, [&](const BlockPtr& input) {
    return input->state == Block::State::issued &&
           std::ranges::none_of(input->copies, [&](const Copy& copy) { return copy.tier != host; });
  });
}

void run_resident_steps_first(TaskList& queue, TierId device) {
  const std::uint64_t sweep = queue.front().sweep;
  TaskList resident;
  for (auto first = queue.begin(); first != queue.end() && first->sweep == sweep;) {
    const std::uint64_t step = first->step;
    auto last = first;
    for (; last != queue.end() && last->sweep == sweep && last->step == step; ++last) {
      last->ordered = true;
    }
    if (step != 0 && is_resident(first, last, device)) {
      resident.splice(resident.end(), queue, first, last);
    }
    first = last;
  }
  queue.splice(queue.begin(), resident);
}

}  // namespace spillway::scheduler
