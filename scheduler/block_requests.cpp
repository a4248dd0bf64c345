// What the program's own threads ask of single blocks: to fill, read, move or find them.
#include <algorithm>
#include <utility>

#include "scheduler/loop.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {

void Scheduler::await_issue(Lock& lock, const Block& block) {
  while (block.state == Block::State::planned) memory_.await_progress(lock);
}

void Scheduler::insist(Lock& lock, const char* what, const Block& block, TierId tier,
                       const std::function<Room()>& request) {
  bool drained = false;
  for (Room room = request(); room != Room::ready; room = request()) {
    if (room == Room::later || memory_.busy() ||
        std::ranges::any_of(dispatchers_, &Dispatcher::launching)) {
      memory_.await_progress(lock);
    } else if (!std::exchange(drained, true)) {
      await_queued_tasks(lock);  // They may hold the last references to some blocks.
    } else {
      std::rethrow_exception(memory_.out_of_memory(what, block.size_bytes, tier));
    }
  }
}

void Scheduler::write(Block& block, std::optional<std::size_t> shard,
                      const Memory::Writer& writer) {
  const TierId home = shard.value_or(current_home().device) % device_count();
  TierId tier = home;
  device::Reservation range;
  Lock lock = memory_.lock();
  block.home = contexts_[home]->id();
  insist(lock, "a block from the host", block, home, [&] {
    // The bytes are on the host already: evicting others to send them over would move them twice.
    for (const TierId candidate : {home, memory_.host()}) {
      tier = candidate;
      const Room room = memory_.allocate(tier, block.size_bytes, Effort::free_room, range);
      if (room == Room::ready) return room;
    }
    tier = home;
    return memory_.allocate(tier, block.size_bytes, Effort::evict, range);
  });
  memory_.write(lock, block, tier, std::move(range), writer);
}

std::exception_ptr Scheduler::outcome(const Block& block) {
  Lock lock = memory_.lock();
  await_issue(lock, block);
  return block.error;
}

void Scheduler::await(Block& block) {
  Lock lock = memory_.lock();
  await_issue(lock, block);
  if (block.error) std::rethrow_exception(block.error);
  const device::Event ready = block.copies.empty() ? device::Event{} : block.copies[0].ready;
  lock.unlock();
  ready.synchronize();
}

void Scheduler::read(Block& block, std::size_t offset, std::size_t size_bytes,
                     const Memory::Reader& reader) {
  Lock lock = memory_.lock();
  await_issue(lock, block);
  if (block.error) std::rethrow_exception(block.error);
  memory_.read(lock, block, offset, size_bytes, reader);
}

void Scheduler::prefetch(const std::vector<BlockPtr>& blocks) {
  TaskList tasks;
  {
    const Lock lock = memory_.lock();
    std::vector<std::size_t> totals(device_count());
    for (const BlockPtr& block : blocks) {
      const TierId home = to_index(block->home);
      totals[home] += block->size_bytes;
      // More would only push out the first ones again.
      if (totals[home] > memory_.budget_bytes(home) / 8 * 7) continue;
      Task& task = tasks.emplace_back();
      task.inputs = {block};
      task.shard = home;
    }
  }
  submit_here(std::move(tasks));
}

TierId Scheduler::pin(Block& block) {
  Lock lock = memory_.lock();
  await_issue(lock, block);
  const TierId home = to_index(block.home);
  insist(lock, "keep_resident: a block", block, home, [&] {
    if (block.error) std::rethrow_exception(block.error);
    return memory_.fetch(block, home, Effort::evict);
  });
  ++block.copy_in(home)->pins;
  return home;
}

void Scheduler::unpin(Block& block, TierId device) {
  const Lock lock = memory_.lock();
  --block.copy_in(device)->pins;
  memory_.announce_progress();
}

void Scheduler::offload(const std::vector<BlockPtr>& blocks) {
  Lock lock = memory_.lock();
  // In the order that they are made, so that no copy waits behind a block that is not ready.
  std::multimap<std::uint64_t, Block*> ordered;
  for (const BlockPtr& block : blocks) ordered.emplace(block->serial, block.get());
  for (const auto& entry : ordered) {
    Block& block = *entry.second;
    await_issue(lock, block);
    // Queued readers would bring it straight back.
    if (block.planned_uses.next() != PlannedUses::never) await_queued_tasks(lock);
    insist(lock, "offload: a block", block, memory_.host(),
           [&] { return block.error ? Room::ready : memory_.offload(block); });
  }
}

void Scheduler::release_cached() {
  Lock lock = memory_.lock();
  await_queued_tasks(lock);
  memory_.release_cached();
}

Whereabouts Scheduler::locate(Block& block) {
  Lock lock = memory_.lock();
  await_issue(lock, block);
  Whereabouts places{{},
                     block.copy_in(memory_.host()) != nullptr,
                     block.on_disk.has_value(),
                     block.far && block.far->is_loan};
  for (const Copy& copy : block.copies) {
    if (copy.tier != memory_.host()) places.devices.push_back(static_cast<int>(copy.tier));
  }
  std::ranges::sort(places.devices);
  return places;
}

}  // namespace spillway::scheduler
