#include "scheduler/rehearsal.hpp"

#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "scheduler/loop.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {
namespace {

thread_local Rehearsal* rehearsing = nullptr;

struct Place {
  int rank;
  TierId device;

  auto operator<=>(const Place&) const = default;
};

}  // namespace

Rehearsal::Rehearsal(Scheduler& scheduler, int rank, Sites sites)
    : scheduler_(&scheduler), rank_(rank), sites_(std::move(sites)) {
  rehearsing = this;
}

Rehearsal::~Rehearsal() { rehearsing = nullptr; }

Rehearsal* Rehearsal::current() { return rehearsing; }

std::vector<Rehearsal::Stage> Rehearsal::stages() const {
  std::vector<Stage> stages;
  std::map<std::string_view, std::size_t> by_name;
  for (const Task& task : tasks_) {
    const auto [known, is_new] = by_name.try_emplace(task.call.kernel->name(), stages.size());
    if (is_new) stages.push_back({std::string(known->first)});
    Stage& stage = stages[known->second];
    ++stage.tasks;
    std::set<const Block*> read;
    for (const BlockPtr& input : task.inputs) {
      if (read.insert(input.get()).second) stage.read_bytes += input->size_bytes;
    }
    for (const Task::Output& output : task.outputs) stage.written_bytes += output.block->size_bytes;
  }
  return stages;
}

Rehearsal::Moves Rehearsal::moves() const {
  const auto lock = scheduler_->memory_.lock();
  const bool alone = Alone::now();
  std::unordered_map<const Block*, Place> made;
  const auto home_of = [&](const Block& block) {
    const auto known = made.find(&block);
    return known != made.end() ? known->second
                               : Place{block.id == 0 ? rank_ : block.owner, to_index(block.home)};
  };
  const auto place_of = [&](const Task& task) {
    const auto shard = alone ? task.shard : sites_.within_rank(task.shard);
    Place place = task.leader() != nullptr
                      ? home_of(*task.leader())
                      : Place{sites_.rank_of(sites_.site_of(task.shard)),
                              shard.value_or(current_home().device) % scheduler_->device_count()};
    if (alone) place.rank = rank_;
    return place;
  };

  Moves moves;
  std::set<std::pair<const Block*, Place>> brought;
  for (const Task& task : tasks_) {
    const Place place = place_of(task);
    for (const Task::Output& output : task.outputs) made.emplace(output.block.get(), place);
    for (const BlockPtr& input : task.inputs) {
      const Place home = home_of(*input);
      if (place.rank != rank_ || !brought.emplace(input.get(), place).second) continue;
      Block& block = home.rank != rank_ && input->replica ? *input->replica : *input;
      if (block.copy_in(place.device) != nullptr) continue;
      const auto is_on_device = [&](const Copy& copy) {
        return copy.tier != scheduler_->memory_.host();
      };
      if (!block.copies.empty()) {
        const bool from_peer = std::ranges::any_of(block.copies, is_on_device);
        (from_peer ? moves.between_devices : moves.from_host) += block.size_bytes;
      } else if (home.rank != rank_) {
        moves.between_ranks += block.size_bytes;
      } else if (block.is_stored()) {
        moves.from_store += block.size_bytes;
      } else if (home != place) {
        moves.between_devices += block.size_bytes;
      }
    }
  }
  return moves;
}

}  // namespace spillway::scheduler
