#include "scheduler/ranks/router.hpp"

#include <algorithm>
#include <utility>

#include "device/sizes.hpp"

namespace spillway::scheduler {
namespace {

/// For each rank. The devices wait while a batch fills.
constexpr std::size_t most_batched_tasks = 1024;

}  // namespace

Router::Router(int rank, const std::vector<std::size_t>& devices_by_rank, std::size_t batch_bytes,
               Output output)
    : rank_(rank),
      ranks_(devices_by_rank.size()),
      sites_(devices_by_rank),
      batch_bytes_(batch_bytes),
      output_(std::move(output)),
      bytes_(ranks_) {}

void Router::name(Block& block, std::size_t site) {
  block.id = ++ids_;
  block.site = site;
  block.owner = sites_.rank_of(site);
}

std::size_t Router::site_of(const Task& task) const {
  const Block* leader = task.leader();
  return sites_.site_of(leader != nullptr ? leader->site : task.shard);
}

std::optional<std::size_t> Router::stage_of(const Block& block) const {
  const auto made = made_in_.find(block.id);
  return made == made_in_.end() ? std::nullopt : std::optional(made->second);
}

Router::Needs Router::needs_of(const Task& task, int rank) const {
  Needs needs;
  // A gather names a block once for each of its pieces, in a row.
  std::vector<const Block*> inputs;
  for (const BlockPtr& input : task.inputs) {
    if (inputs.empty() || inputs.back() != input.get()) inputs.push_back(input.get());
  }
  for (const Block* input : inputs) {
    std::size_t ready = 0;
    const auto made = stage_of(*input);
    if (input->owner == rank) {
      ready = made.value_or(0);
    } else if (const auto sent = sent_in_.find({input->id, rank}); sent != sent_in_.end()) {
      ready = sent->second;
    } else {
      ready = made ? *made + 1 : 0;
      needs.bytes.emplace_back(rank, input->size_bytes);
      needs.bytes.emplace_back(input->owner, input->size_bytes);
    }
    needs.stage = std::max(needs.stage, ready);
  }
  // A temporary that waits for a later stage takes room too, where it would have died at once.
  for (const Block* input : inputs) {
    if (input->owner == rank && stage_of(*input).value_or(needs.stage) < needs.stage) {
      needs.bytes.emplace_back(rank, input->size_bytes);
    }
  }
  return needs;
}

bool Router::fits(const Needs& needs) const {
  std::map<int, std::size_t> added;
  return task_count_ < most_batched_tasks * ranks_ &&
         std::ranges::all_of(
             needs.bytes,
             [&](const auto& need) {
               added[need.first] += device::aligned(need.second);
               return bytes_[need.first] + added[need.first] <= batch_bytes_;
             });
}

void Router::add_transfers(const Task& task, int rank, std::size_t stage) {
  for (const BlockPtr& input : task.inputs) {
    if (input->owner == rank || !sent_in_.try_emplace({input->id, rank}, stage).second) continue;
    Stage& to = stages_[stage];
    if (rank == rank_ || input->owner == rank_) {
      to.transfers.push_back({input, rank, to.transfer_count, input->travelled});
    }
    ++to.transfer_count;
    to.repeat_count += input->travelled ? 1 : 0;
    for (const std::uint64_t part : {input->id, input->size_bytes, std::uint64_t{input->travelled},
                                     static_cast<std::uint64_t>(rank)}) {
      to.hash = to.hash * 0x100000001B3 + part;
    }
    sent_.emplace_back(input);
  }
}

void Router::add(TaskList tasks) {
  while (!tasks.empty()) {
    Task& task = tasks.front();
    const std::size_t site = site_of(task);
    const int rank = sites_.rank_of(site);
    Needs needs = needs_of(task, rank);
    if (!fits(needs)) {
      flush();
      needs = needs_of(task, rank);
    }
    task_count_ += task.weight();
    for (const auto& [whose, size_bytes] : needs.bytes)
      bytes_[whose] += device::aligned(size_bytes);
    stages_.resize(std::max(stages_.size(), needs.stage + 1));
    add_transfers(task, rank, needs.stage);
    for (const Task::Output& output : task.outputs) {
      name(*output.block, site);
      made_in_.emplace(output.block->id, needs.stage);
    }
    if (rank == rank_) {
      task.shard = sites_.within_rank(task.shard);
      TaskList& mine = stages_[needs.stage].tasks;
      mine.splice(mine.end(), tasks, tasks.begin());
    } else {
      tasks.pop_front();
    }
  }
}

void Router::flush() {
  for (const BlockPtr& block : sent_) block->travelled = true;
  sent_.clear();
  task_count_ = 0;
  std::ranges::fill(bytes_, 0);
  made_in_.clear();
  sent_in_.clear();
  if (!stages_.empty()) output_(std::exchange(stages_, {}));
}

}  // namespace spillway::scheduler
