#include "scheduler/ranks/exchange.hpp"

#include <algorithm>
#include <utility>

#include "scheduler/ranks/failure.hpp"
#include "scheduler/ranks/replicas.hpp"

namespace spillway::scheduler {
namespace {

/// Notes that a block goes to a rank, and says whether it may have gone there before. That rank may
/// then have a replica, and must say if it wants the block.
bool note_receiver(Block& block, int rank) {
  const auto place = std::ranges::lower_bound(block.receivers, rank);
  if (block.travelled || (place != block.receivers.end() && *place == rank)) return true;
  block.receivers.insert(place, rank);
  return false;
}

}  // namespace

Exchange::Exchange(Scheduler& scheduler, Rounds& rounds, int rank, int ranks,
                   std::unique_ptr<device::Link> link, RankTraffic& traffic)
    : scheduler_(&scheduler),
      memory_(&scheduler.memory_),
      rounds_(&rounds),
      rank_(rank),
      ranks_(ranks),
      link_(std::move(link)),
      traffic_(&traffic) {}

// All under one hold of the lock, so that no replica is dropped between being found and having a
// task that reads it.
void Exchange::submit(std::vector<Stage> stages) {
  Discards discards;
  Lock lock = memory_->lock();
  scheduler_->await_window(lock);
  for (Stage& stage : stages) {
    if (stage.has_round) queue_round(stage, discards);
    while (!stage.tasks.empty()) {
      Task& task = stage.tasks.front();
      for (BlockPtr& input : task.inputs) {
        if (input->owner == rank_) continue;
        discards.push_back(std::exchange(input, input->replica));
        task.reads_replicas = task.reads_replicas || input->is_replica;
      }
      for (Task::Output& output : task.outputs) {
        BlockPtr& block = output.block;
        if (block->owner != rank_) discards.push_back(std::exchange(block, block->replica));
      }
      const device::DeviceId device = scheduler_->enqueue_first(stage.tasks);
      if (!task.reads_replicas) continue;
      for (const BlockPtr& input : task.inputs) {
        if (!input->is_replica || input->state != Block::State::planned || input->serial != 0) {
          continue;
        }
        input->home = device;  // It arrives where its first reader runs.
        input->serial = task.serial;
      }
    }
  }
  scheduler_->wake_dispatchers();
}

void Exchange::queue_round(Stage& stage, Discards& discards) {
  rounds_->mix(stage.hash);
  const std::size_t weight = 8 + stage.transfers.size() + stage.deliveries.size();
  Round& round = queue_.emplace_back(
      Round{rounds_->ticket("computing a value"), scheduler_->start_generation(weight), weight});
  for (const auto& [block, to] : stage.transfers) {
    const bool repeat = note_receiver(*block, to);
    if (to != rank_) {
      round.ends.push_back({block, to, block->id, false, repeat});
    } else if (!repeat || !has_live_replica(*block)) {
      renew_replica(*block, discards);
      round.ends.push_back({block->replica, block->owner, block->id, true, repeat});
    }
  }
  for (auto& [block, peer, number, incoming] : stage.deliveries) {
    round.ends.push_back({std::move(block), peer, number, incoming});
  }
  round.sharing = std::move(stage.sharing);
  if (round.sharing) {
    Sharing& sharing = *round.sharing;
    if (sharing.from) round.ends.push_back({std::move(sharing.from)});
    if (sharing.to && sharing.to->owner != rank_) {
      discards.push_back(std::exchange(sharing.to, sharing.to->replica));
    }
    if (sharing.to) round.ends.push_back({.block = std::move(sharing.to), .incoming = true});
  }
  rounds_->post([this, label = device::current_label()] {
    const device::LabelScope scope(label);
    run_next_round();
  });
}

// A round may overlap the tasks of the stage before it. Further ahead, replicas would pile up.
bool Exchange::can_start(const Round& round) const {
  return scheduler_->oldest_generation() + 1 >= round.generation &&
         std::ranges::none_of(round.ends, [](const End& end) {
           return !end.incoming && end.block->state == Block::State::planned;
         });
}

Partners::Motion Exchange::motion() const {
  if (starved_) return Partners::Motion::starved;
  const bool moving = running_ || (!queue_.empty() && can_start(queue_.front()));
  return moving ? Partners::Motion::moving : Partners::Motion::none;
}

void Exchange::give_up() {
  if (!std::exchange(last_try_, true)) memory_->wake_waiters();
}

void Exchange::run_next_round() {
  Lock lock = memory_->lock();
  while (!can_start(queue_.front())) memory_->await_progress(lock);
  Round round = std::move(queue_.front());
  queue_.pop_front();
  running_ = true;
  lock.unlock();

  const std::exception_ptr parting =
      failure_in([&] { round.sharing ? share_bytes(round) : swap_blocks(round); });
  lock.lock();
  for (End& end : round.ends) {
    if (!end.incoming) continue;
    if (parting || end.crossing.error) {
      memory_->fail(*end.block, parting ? parting : end.crossing.error);
    } else {
      end.block->state = Block::State::issued;
    }
  }
  lock.unlock();
  round.ends.clear();
  lock.lock();
  running_ = false;
  scheduler_->note_retired(round.generation, round.weight);
  memory_->announce_progress();
  scheduler_->check_for_starvation();
}

void Exchange::with_memory(Ends ends, const std::function<void()>& move) {
  Lock lock = memory_->lock();
  Shares shares;
  for (End& end : ends) {
    if (end.block->error) continue;
    Share& share = shares[to_index(end.block->home)];
    (end.incoming ? share.receives : share.sends).push_back(&end);
    if (end.incoming) {
      share.task.outputs.push_back({end.block});
    } else {
      share.task.inputs.push_back(end.block);
    }
  }
  std::exception_ptr error = failure_in([&] { reserve(lock, shares); });
  device::EventSet idle;
  for (auto& [tier, share] : shares) {
    if (error) share.claim.reset();
    if (error) continue;
    const device::Launch addresses = share.claim->bind(idle);  // NOLINT(*-optional-access)
    const auto place = [&, context = scheduler_->contexts_[tier].get()](const auto& some,
                                                                        const auto& data) {
      for (std::size_t i = 0; i < some.size(); ++i) {
        some[i]->crossing = {context, data[i], some[i]->block->size_bytes, some[i]->peer};
      }
    };
    place(share.sends, addresses.inputs);
    place(share.receives, addresses.outputs);
  }
  for (End& end : ends) end.crossing.error = end.block->error;
  memory_->begin_activity();
  lock.unlock();

  if (!error) error = failure_in([&] { idle.synchronize(); });
  for (End& end : ends) {
    if (!end.crossing.error) end.crossing.error = error;
  }
  const std::exception_ptr parting = failure_in(move);

  lock.lock();
  for (auto& [tier, share] : shares) {
    if (share.claim) share.claim->commit({});
    share.claim.reset();
  }
  memory_->end_activity();
  lock.unlock();
  if (parting) std::rethrow_exception(parting);
}

/// On every device or on none. @throws OutOfMemory once nothing else can make room.
void Exchange::reserve(Lock& lock, Shares& shares) {
  for (bool asked_again = false;;) {
    const bool is_last = std::exchange(last_try_, false);
    starved_ = false;
    Room room = Room::ready;
    for (auto& [tier, share] : shares) {
      room = share.claim.emplace(*memory_, tier, share.task).reserve(Effort::evict);
      if (room == Room::none && is_last) {
        std::rethrow_exception(memory_->out_of_memory("an exchange with other ranks",
                                                      footprint_bytes(share.task), tier));
      }
      if (room != Room::ready) break;
    }
    if (room == Room::ready) return;
    for (auto& [tier, share] : shares) share.claim.reset();
    if (room == Room::none && !std::exchange(asked_again, true) && memory_->forget_refusals())
      continue;
    starved_ = room == Room::none;
    if (starved_) scheduler_->check_for_starvation();
    if (!last_try_) memory_->await_progress(lock);
  }
}

void Exchange::forget_failed_broadcasts() {
  for (const auto& known : std::exchange(failed_broadcasts_, {})) {
    if (const BlockPtr block = known.lock()) block->is_everywhere = false;
  }
}

}  // namespace spillway::scheduler
