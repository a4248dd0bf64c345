// What the program's own threads ask of single blocks: to fill, read, move or find them.
#include <algorithm>
#include <array>
#include <spillway/interruption.hpp>
#include <utility>

#include "scheduler/loop.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {

void Scheduler::await_issue(Lock& lock, const Block& block) {
  if (Bundle* bundle = block.bundle) {
    lock.unlock();
    send(*bundle);
    lock = memory_.lock();
  }
  while (block.state == Block::State::planned) memory_.await_progress_or_interruption(lock);
}

void Scheduler::insist(Lock& lock, const char* what, std::size_t size_bytes, TierId tier,
                       const std::function<Room()>& request) {
  bool drained = false;
  for (Room room = request(); room != Room::ready; room = request()) {
    if (room == Room::later || memory_.busy() ||
        std::ranges::any_of(dispatchers_, &Dispatcher::launching)) {
      memory_.await_progress(lock);
    } else if (!std::exchange(drained, true)) {
      await_queued_tasks(lock);  // They may hold the last references to some blocks.
      memory_.forget_refusals();
    } else {
      std::rethrow_exception(memory_.out_of_memory(what, size_bytes, tier));
    }
  }
}

void Scheduler::write(Block& block, std::optional<std::size_t> shard,
                      const Memory::Writer& writer) {
  write(std::array{Memory::Filling{&block, &writer}},
        std::array{shard.value_or(current_home().device)});
}

void Scheduler::write(std::span<const Memory::Filling> fillings,
                      std::span<const std::size_t> shards) {
  Bundler* bundler = Bundler::current(*this);
  for (const auto& [block, writer] : fillings) {
    if (bundler != nullptr && !bundler->charge(block->size_bytes)) admit({block}, false);
  }
  Lock lock = memory_.lock();
  std::size_t total_bytes = 0;
  for (std::size_t i = 0; i < fillings.size(); ++i) {
    fillings[i].block->set_home(contexts_[shards[i] % device_count()]->id());
    total_bytes += fillings[i].block->size_bytes;
  }
  // Earlier tasks may need the room that these would take, and be unable to evict them.
  if (!memory_.could_empty_devices(total_bytes)) await_queued_tasks(lock);
  for (; !fillings.empty(); fillings = fillings.subspan(1)) {
    const Block& block = *fillings.front().block;
    if (block.state == Block::State::issued) continue;  // Along with an earlier one.
    const TierId home = to_index(block.home);
    TierId tier = home;
    device::Reservation range;
    insist(lock, "a block from the host", block.size_bytes, home, [&] {
      // The bytes are on the host already: evicting others to send them over would move them twice.
      Room room = memory_.allocate(home, block.size_bytes, Effort::free_room, range);
      tier = room != Room::none ? home : memory_.host();
      if (room == Room::none)
        room = memory_.allocate_near(home, block.size_bytes, Effort::free_room, range);
      if (room != Room::none) return room;
      tier = home;
      return memory_.allocate(tier, block.size_bytes, Effort::evict, range);
    });
    memory_.write(lock, fillings, tier, std::move(range));
  }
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
  ready.await();
}

void Scheduler::read(Block& block, std::size_t offset, std::size_t size_bytes,
                     const Memory::Reader& reader) {
  if (Interruption::is_possible()) await(block);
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

Copy& Scheduler::bring(Lock& lock, const char* what, Block& block, TierId device) {
  insist(lock, what, block.size_bytes, device, [&] {
    if (block.error) std::rethrow_exception(block.error);
    return memory_.fetch(block, device, Effort::evict);
  });
  return *block.copy_in(device);
}

device::Reservation Scheduler::reserve(TierId device, std::size_t size_bytes) {
  device::Reservation range;
  Lock lock = memory_.lock();
  insist(lock, "a buffer", size_bytes, device,
         [&] { return memory_.allocate(device, size_bytes, Effort::evict, range); });
  return range;
}

void Scheduler::release(TierId device, device::Reservation range) {
  const Lock lock = memory_.lock();
  memory_.free(device, std::move(range));
  memory_.announce_progress();
}

void Scheduler::adopt(Block& block, std::size_t home, Filled bytes) {
  if (Bundler* bundler = Bundler::current(*this)) std::ignore = bundler->charge(block.size_bytes);
  const Lock lock = memory_.lock();
  block.set_home(contexts_[home % device_count()]->id());
  memory_.attach(block, bytes.device, std::move(bytes.range), bytes.ready);
  block.state = Block::State::issued;
  memory_.note_use(block);
  memory_.announce_progress();
}

std::pair<std::byte*, device::Event> Scheduler::lease(Block& block, TierId device) {
  Lock lock = memory_.lock();
  await_issue(lock, block);
  Copy& copy = bring(lock, "access to a block", block, device);
  ++copy.leases;
  memory_.note_use(block);
  return {copy.range.data, copy.ready};
}

void Scheduler::end_lease(Block& block, TierId device, const device::Event& done) {
  const Lock lock = memory_.lock();
  Copy& copy = *block.copy_in(device);
  --copy.leases;
  copy.range.users.add(done);
  memory_.announce_progress();
}

TierId Scheduler::pin(Block& block) {
  Lock lock = memory_.lock();
  await_issue(lock, block);
  const TierId home = to_index(block.home);
  ++bring(lock, "keep_resident: a block", block, home).pins;
  return home;
}

void Scheduler::unpin(Block& block, TierId device) {
  const Lock lock = memory_.lock();
  --block.copy_in(device)->pins;
  memory_.announce_progress();
}

void Scheduler::offload(const std::vector<BlockPtr>& blocks) {
  Lock lock = memory_.lock();
  send_all(lock);
  // In the order that they are made, so that no copy waits behind a block that is not ready.
  std::multimap<std::uint64_t, Block*> ordered;
  for (const BlockPtr& block : blocks) ordered.emplace(block->serial, block.get());
  for (const auto& entry : ordered) {
    Block& block = *entry.second;
    await_issue(lock, block);
    // Queued readers would bring it straight back.
    complete_planned_uses();
    if (block.planned_uses.next() != PlannedUses::never) await_queued_tasks(lock);
    insist(lock, "offload: a block", block.size_bytes, memory_.host(),
           [&] { return block.error ? Room::ready : memory_.offload(block); });
  }
}

void Scheduler::release_cached() {
  Lock lock = memory_.lock();
  await_queued_tasks(lock);
  memory_.release_cached(lock);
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
