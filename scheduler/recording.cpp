#include "scheduler/recording.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <spillway/types.hpp>
#include <unordered_map>
#include <unordered_set>

#include "scheduler/block_lot.hpp"
#include "scheduler/run_layout.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {

namespace {

/// The heap keeps so many at hand for each thread.
constexpr std::size_t few_outputs = 7;

/// A value in one piece is brought to its readers, wherever it lies.
std::uint64_t placement_of(const BlockTable& table) {
  return table.size() == 1 && !table.record(0)->sharded ? 0 : table.placement();
}

}  // namespace

class Recording::Writer {
 public:
  Writer(const Arguments& arguments, const Results& results, const Limits& limits)
      : arguments_(&arguments), results_(&results), limits_(limits) {}

  std::shared_ptr<const Recording> write(const TaskList& tasks) {
    for (const auto& list : *results_) {
      for (const BlockPtr& block : list) lasting_.insert(block.get());
    }
    for (const Task& task : tasks) {
      if (!place(task)) return nullptr;
    }
    delay_whole_steps();
    form_groups();
    if (!find_sources() || !find_passed_blocks()) return nullptr;
    for (const auto& [key, group] : groups_) add_entry(group, std::get<Site>(key));
    recording_.slot_count_ = slots_.size();
    for (const auto& list : *results_) {
      std::vector<std::uint32_t>& slots = recording_.results_.emplace_back();
      for (const BlockPtr& block : list) {
        if (block && !writers_.contains(block.get())) return nullptr;
        slots.push_back(block ? slots_.at(block.get()) : no_slot);
      }
    }
    return std::make_shared<const Recording>(std::move(recording_));
  }

 private:
  /// None for work that runs where its thread's other small work does.
  using Site = std::optional<std::size_t>;
  /// In the order of queuing: by phase, then a run from each site in turn.
  using GroupKey = std::tuple<int, Index, Site>;

  /// Halos are cut first, and travel while the work that needs none is done.
  enum Phase : int { cutting, interior, border };

  struct Placed {
    const Task* task;
    Site site;
    int phase = interior;
    GroupKey group{};
  };

  [[nodiscard]] const Placed* writer_of(const Block& block) const {
    const auto writer = writers_.find(&block);
    return writer == writers_.end() ? nullptr : &placed_[writer->second];
  }
  [[nodiscard]] Site site_of(const Block& block) const {
    const Placed* writer = writer_of(block);
    return writer != nullptr ? writer->site : block.site;
  }

  bool place(const Task& task) {
    const device::Kernel* kernel = task.call.kernel.get();
    if (task.updates || (kernel != nullptr && (kernel->gives_verdict() || !kernel->is_pure())) ||
        (task.call.parameters && parameters_of(task) < 0)) {
      return false;
    }
    Placed placed{&task, std::nullopt};
    if (const Block* leader = task.leader()) {
      placed.site = site_of(*leader);
      leaders_.insert(leader);
    } else if (task.shard) {
      placed.site = *task.shard % limits_.sites;
    }
    if (task.is_halo_cut && std::ranges::none_of(task.inputs, [&](const BlockPtr& input) {
          return writer_of(*input) != nullptr;
        })) {
      placed.phase = cutting;
    }
    for (const BlockPtr& input : task.inputs) {
      const Placed* writer = writer_of(*input);
      if (writer != nullptr) placed.phase = std::max(placed.phase, writer->phase);
      if ((writer == nullptr && !input->sharded) || site_of(*input) == placed.site) continue;
      placed.phase =
          std::max({placed.phase, int{border}, writer != nullptr ? writer->phase + 1 : 0});
    }
    // All transfers between ranks come before it, and it shares a phase with nothing.
    placed.phase = task.gathers_from_ranks ? last_phase_ + 2 : std::max(placed.phase, least_phase_);
    if (task.gathers_from_ranks) least_phase_ = placed.phase + 1;
    last_phase_ = std::max(last_phase_, placed.phase);
    for (const Task::Output& output : task.outputs) writers_[output.block.get()] = placed_.size();
    placed_.push_back(placed);
    return true;
  }

  /// So that a step's temporaries do not wait for its halos.
  void delay_whole_steps() {
    const Placed* last = nullptr;
    for (Placed& its : std::views::reverse(placed_)) {
      if (last == nullptr || last->task->step != its.task->step) last = &its;
      if (its.task->step != 0 && its.site == last->site && !its.task->is_halo_cut) {
        its.phase = std::max(its.phase, last->phase);
      }
    }
  }

  void form_groups() {
    constexpr std::size_t most_steps = device::Kernel::largest_batch;
    constexpr std::size_t most_new_blocks = 64;
    struct Open {
      Index number = 0;
      std::size_t steps = 0, output_bytes = 0;
      std::uint64_t step = 0;
    };
    std::map<std::pair<int, Site>, Open> open;
    for (Placed& its : placed_) {
      const Task& task = *its.task;
      if (!task.call.kernel) {
        groups_[its.group = {its.phase, -1, its.site}].push_back(&task);
        continue;
      }
      // A run takes all its memory at once, so it may take no more than a batch of tasks could.
      const std::size_t most_bytes =
          std::min(task.call.kernel->batch_limit(), most_new_blocks) * limits_.block_bytes;
      Open& run = open[{its.phase, its.site}];
      if (task.step != 0 && std::exchange(run.step, task.step) != task.step) {
        if (run.steps == most_steps || run.output_bytes >= most_bytes) {
          run = {run.number + 1, 0, 0, task.step};
        }
        ++run.steps;
      }
      for (const Task::Output& output : task.outputs) {
        if (lasting_.contains(output.block.get())) run.output_bytes += output.block->size_bytes;
      }
      groups_[its.group = {its.phase, run.number, its.site}].push_back(&task);
    }
  }

  bool find_sources() {
    std::unordered_map<const Block*, Source> known;
    bool is_shared = false;
    for (std::size_t table = 0; table < arguments_->sources.size(); ++table) {
      recording_.placements_.push_back(placement_of(*arguments_->sources[table]));
      arguments_->sources[table]->for_each_known([&](std::size_t index, const BlockPtr& block) {
        is_shared = !known.try_emplace(block.get(), Source{table, index}).second || is_shared;
      });
    }
    for (const Placed& its : placed_) {
      for (const BlockPtr& input : its.task->inputs) {
        if (writer_of(*input) != nullptr || slots_.contains(input.get())) continue;
        const auto source = known.find(input.get());
        if (source == known.end()) return false;
        slots_.emplace(input.get(), slots_.size());
        recording_.sources_.push_back(source->second);
        const bool stays = input->sharded || leaders_.contains(input.get());
        recording_.sites_.push_back(stays ? input->site : std::nullopt);
      }
    }
    return !is_shared;
  }

  bool find_passed_blocks() {
    std::size_t size_bytes = 0;
    for (const Placed& its : placed_) {
      for (const BlockPtr& input : its.task->inputs) {
        const Placed* writer = writer_of(*input);
        if (writer != nullptr && writer->group == its.group) continue;
        if (its.task->in_place && input == its.task->inputs.back()) return false;
        if (writer == nullptr) continue;
        if (writer->group > its.group) return false;
        if (passed_.insert(input.get()).second) size_bytes += input->size_bytes;
      }
    }
    return size_bytes <= limits_.passed_bytes;
  }

  [[nodiscard]] int parameters_of(const Task& task) const {
    const auto& all = *arguments_->parameters;
    const auto own = std::ranges::find(all, task.call.parameters);
    return own == all.end() ? -1 : static_cast<int>(own - all.begin());
  }

  /// Tasks with no kernel only need their inputs, each once.
  static Task join_needs(const std::vector<const Task*>& group) {
    Task all = *group.front();
    all.inputs.clear();
    std::unordered_set<const Block*> seen;
    for (const Task* task : group) {
      std::ranges::copy_if(task->inputs, std::back_inserter(all.inputs),
                           [&](const BlockPtr& input) { return seen.insert(input.get()).second; });
    }
    return all;
  }

  void add_entry(const std::vector<const Task*>& group, Site site) {
    const RunContext context{
        [&](const Block& block) { return lasting_.contains(&block) || passed_.contains(&block); },
        [&](const Task& task) { return parameters_of(task); }, limits_.temporary_bytes};
    Entry& entry =
        recording_.entries_.emplace_back(Entry{!group.front()->call.kernel ? join_needs(group)
                                               : group.size() == 1         ? *group.front()
                                                                   : make_run(group, context)});
    Task& task = entry.task;
    entry.parameters = parameters_of(task);
    for (const BlockPtr& input : task.inputs) entry.inputs.push_back(slots_.at(input.get()));
    for (const auto& [block, sources] : task.outputs) {
      slots_.emplace(block.get(), slots_.size());
      recording_.memory_ = block->memory;
      entry.outputs.push_back({block->size_bytes, block->sharded, block->id, sources});
    }
    task.inputs = {};
    task.outputs = {};
    task.call.parameters = nullptr;
    task.shard = site;
    task.follows_inputs = task.follows_first_input = task.alternates_streams = false;
    task.step = 0;
  }

  const Arguments* arguments_;
  const Results* results_;
  Limits limits_;
  Recording recording_;
  std::vector<Placed> placed_;
  int last_phase_ = 0, least_phase_ = 0;
  std::unordered_map<const Block*, std::size_t> writers_;  ///< Among `placed_`.
  std::unordered_set<const Block*> lasting_, passed_, leaders_;
  std::map<GroupKey, std::vector<const Task*>> groups_;
  std::unordered_map<const Block*, std::uint32_t> slots_;
};

std::shared_ptr<const Recording> Recording::of(const TaskList& tasks, const Arguments& arguments,
                                               const Results& results, const Limits& limits) {
  return Writer(arguments, results, limits).write(tasks);
}

std::optional<Recording::Results> Recording::play(Scheduler& scheduler,
                                                  const Arguments& arguments) const {
  if (!std::ranges::equal(placements_, arguments.sources, {}, {},
                          [](const BlockTable* table) { return placement_of(*table); })) {
    return std::nullopt;
  }
  std::vector<const BlockPtr*> slots;
  slots.reserve(slot_count_);
  for (const auto [table, index] : sources_)
    slots.push_back(&arguments.sources[table]->record(index));
  if (!scheduler.are_at_hand(slots, sites_)) return std::nullopt;

  std::vector<BlockPtr> made;
  made.reserve(slot_count_ - slots.size());
  TaskList tasks;
  for (const Entry& entry : entries_) {
    Task& task = tasks.emplace_back(entry.task);
    if (task.run) task.run_parameters = arguments.parameters;
    if (entry.parameters >= 0) task.call.parameters = (*arguments.parameters)[entry.parameters];
    task.inputs.reserve(entry.inputs.size());
    for (const std::uint32_t slot : entry.inputs) task.inputs.push_back(*slots[slot]);
    task.outputs.reserve(entry.outputs.size());
    // A small value may outlive the others by far, and would keep the records of them all.
    std::optional<BlockLot> lot;
    if (entry.outputs.size() > few_outputs) lot.emplace(*memory_, entry.outputs.size());
    for (const Output& output : entry.outputs) {
      const BlockPtr& block = made.emplace_back(
          lot && output.sharded ? lot->make(output.size_bytes)
                                : scheduler.make_block(output.size_bytes, output.sharded));
      block->id = output.id;
      slots.push_back(&block);
      task.outputs.push_back({block, output.sources});
    }
  }
  Results results(results_.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].reserve(results_[i].size());
    for (const std::uint32_t slot : results_[i]) {
      results[i].push_back(slot == no_slot ? nullptr : std::move(made[slot - sources_.size()]));
    }
  }
  made.clear();
  scheduler.sweep(
      1, [](std::size_t /*step*/, TaskList& /*tasks*/) {},
      [&](std::size_t /*step*/, TaskList& wave) { wave.splice(wave.end(), tasks); });
  return results;
}

}  // namespace spillway::scheduler
