// How tasks enter and leave the bundles.
#include <algorithm>
#include <limits>
#include <map>
#include <memory_resource>
#include <new>
#include <unordered_map>

#include "scheduler/run_layout.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {
namespace {

/// Sorts a bundle's tasks into phases. In an even one, those of each device form a run. An odd one
/// has those that cannot be a run's jobs.
class Phases {
 public:
  explicit Phases(TaskList& tasks) : tasks_(&tasks) {
    made_.reserve(2 * tasks.size());
    for (auto task = tasks.begin(); task != tasks.end(); ++task) add(task);
  }

  /// Replaces the tasks by the runs and the others, or throws and leaves them as they are.
  void join() {
    TaskList runs;
    for (const auto& [place, group] : groups_) {
      if (is_run(place, group)) runs.push_back(run_of(group));
    }
    TaskList joined;
    for (const auto& [place, group] : groups_) {
      if (is_run(place, group)) {
        joined.splice(joined.end(), runs, runs.begin());
      } else {
        for (const auto task : group) joined.splice(joined.end(), *tasks_, task);
      }
    }
    tasks_->swap(joined);
  }

 private:
  struct Place {
    int phase = 0;
    std::size_t device = 0;

    auto operator<=>(const Place&) const = default;
  };
  struct Made {
    Place place;
    bool awaits_verdict = false;
    const BlockPtr* block = nullptr;
    long reads_in_run = 0;
  };
  using Group = std::vector<TaskList::iterator>;

  static bool is_run(const Place& place, const Group& group) {
    return place.phase % 2 == 0 && group.size() > 1;
  }

  void add(TaskList::iterator task) {
    Place place{0, task->shard.value_or(0)};
    read_.clear();
    for (const BlockPtr& input : task->inputs) {
      const auto known = made_.find(input.get());
      const Made* made = read_.emplace_back(known == made_.end() ? nullptr : &known->second);
      if (made == nullptr) continue;
      const bool is_later = made->awaits_verdict || made->place.device != place.device;
      place.phase = std::max(place.phase, made->place.phase + (is_later ? 1 : 0));
    }
    const Place as_job{place.phase + place.phase % 2, place.device};
    const auto is_of_run = [&](const Made* made) { return made && made->place == as_job; };
    // Only its producer and this task may know of a block that a job overwrites.
    const auto may_overwrite = [&] {
      return is_of_run(read_.back()) && task->inputs.back().use_count() == 2;
    };
    if (task->run || task->updates || (task->in_place && !may_overwrite())) {
      place = {place.phase / 2 * 2 + 1, 0};
    } else {
      place = as_job;
      for (Made* made : read_) {
        if (is_of_run(made)) ++made->reads_in_run;
      }
    }
    groups_[place].push_back(task);
    for (const Task::Output& output : task->outputs) {
      made_[output.block.get()] = {place, task->call.kernel->gives_verdict(), &output.block};
    }
  }

  [[nodiscard]] Task run_of(const Group& group) const {
    auto parameters = std::make_shared<std::vector<device::Parameters>>();
    const auto is_needed_outside = [&](const Block& block) {
      const Made& made = made_.at(&block);
      return made.reads_in_run == 0 || made.block->use_count() > 1 + made.reads_in_run;
    };
    const auto parameters_of = [&](const Task& task) {
      if (!task.call.parameters) return -1;
      parameters->push_back(task.call.parameters);
      return static_cast<int>(parameters->size()) - 1;
    };
    std::vector<const Task*> jobs(group.size());
    std::ranges::transform(group, jobs.begin(), [](auto task) { return &*task; });
    Task run =
        make_run(jobs, {is_needed_outside, parameters_of, std::numeric_limits<std::size_t>::max()});
    run.run_parameters = std::move(parameters);
    run.label = jobs.front()->label;
    run.shard = jobs.front()->shard;
    run.follows_inputs = false;
    return run;
  }

  TaskList* tasks_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<const Block*, Made> made_{&arena_};
  std::vector<Made*> read_;  ///< By the task that is being added, for each input.
  std::map<Place, Group> groups_;
};

}  // namespace

void Scheduler::keep(Bundle& bundle, TaskList tasks) {
  {
    // Planning goes by the sites of blocks. A leader's home may move, if there is another.
    const Lock lock = device_count() > 1 ? memory_.lock() : Lock();
    for (Task& task : tasks) {
      const std::size_t device = device_count() > 1 ? device_of(task) : 0;
      task.shard = device;
      task.follows_inputs = task.follows_first_input = task.alternates_streams = false;
      for (const Task::Output& output : task.outputs)
        output.block->set_home(contexts_[device]->id());
    }
  }
  std::unique_lock held(bundle.mutex);
  while (bundle.tasks.size() + tasks.size() > Run::most_verdicts) {
    held.unlock();
    send(bundle);
    held.lock();
  }
  for (const Task& task : tasks) {
    for (const Task::Output& output : task.outputs) output.block->bundle = &bundle;
  }
  if (bundle.tasks.empty()) ++filled_bundles_;
  bundle.tasks.splice(bundle.tasks.end(), tasks);
}

void Scheduler::send(Bundle& bundle) {
  const std::lock_guard held(bundle.mutex);
  if (bundle.tasks.empty()) return;
  try {
    Phases(bundle.tasks).join();
    for (const Task& task : bundle.tasks) {
      if (task.run.use_count() == 1) bundle.runs.push_back(task.run);  // Not a recording's.
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): they go one by one
  }
  Lock lock = memory_.lock();
  while (!bundle.tasks.empty()) enqueue_first(bundle.tasks, bundle.lane);
  --filled_bundles_;
  wake_dispatchers();
  lock.unlock();
  std::erase_if(bundle.runs, [](const auto& run) { return run.use_count() == 1; });
}

void Scheduler::send_producers(const TaskList& tasks, const Bundle* except) {
  for (const Task& task : tasks) {
    for (const BlockPtr& input : task.inputs) {
      Bundle* bundle = input->bundle;
      if (bundle != nullptr && bundle != except) send(*bundle);
    }
  }
}

void Scheduler::send_all(Lock& lock) {
  if (filled_bundles_ == 0) return;
  lock.unlock();
  for (Bundle& bundle : bundles_) send(bundle);
  lock = memory_.lock();
}

}  // namespace spillway::scheduler
