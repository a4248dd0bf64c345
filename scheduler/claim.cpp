#include "scheduler/claim.hpp"

#include <algorithm>
#include <utility>

#include "device/sizes.hpp"

namespace spillway::scheduler {
namespace {

bool has_failed(const BlockPtr& block) { return block->state == Block::State::failed; }

}  // namespace

std::size_t footprint_bytes(const Task& task) {
  std::vector<const Block*> blocks;
  blocks.reserve(task.inputs.size() + task.outputs.size());
  for (const BlockPtr& input : task.inputs) blocks.push_back(input.get());
  if (task.in_place) blocks.pop_back();
  for (const Task::Output& output : task.outputs) blocks.push_back(output.block.get());
  std::ranges::sort(blocks);
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  std::size_t total = device::aligned(task.call.scratch_bytes);
  for (const Block* block : blocks) total += device::aligned(block->size_bytes);
  return total;
}

std::exception_ptr inherited_failure(const Task& task, const Task::Output& output) {
  for (std::size_t i = 0; i < task.inputs.size(); ++i) {
    const bool is_source = (output.sources >> std::min<std::size_t>(i, 63) & 1U) != 0;
    if (is_source && has_failed(task.inputs[i])) return task.inputs[i]->error;
  }
  return nullptr;
}

std::vector<Block*> Leases::take_resident(const Task& task) {
  std::vector<Block*> missing;
  leased_.reserve(leased_.size() + task.inputs.size());
  for (const BlockPtr& input : task.inputs) {
    if (input->state == Block::State::issued && !lease_if_here(*input)) {
      missing.push_back(input.get());
    }
  }
  return missing;
}

Room Leases::take(const Task& task, Effort effort) {
  // Those that are here come first, lest one be evicted to make room for another.
  const std::vector<Block*> missing = take_resident(task);
  Room outcome = Room::ready;
  for (Block* block : missing) {
    const Room room = memory_->fetch(*block, device_, effort);
    if (room == Room::ready) {
      lease_if_here(*block);
    } else if (block->copy_in(device_) != nullptr) {
      outcome = Room::later;
    } else {
      return outcome == Room::later ? outcome : room;
    }
  }
  return outcome;
}

bool Leases::lease_if_here(Block& block) {
  Copy* copy = block.copy_in(device_);
  if (copy == nullptr || copy->loading) return false;
  ++copy->leases;
  leased_.push_back(&block);
  return true;
}

void Leases::release(const device::Event& event) {
  for (Block* block : leased_) {
    Copy& copy = *block->copy_in(device_);
    --copy.leases;
    copy.range.users.add(event);
  }
  leased_.clear();
}

Room Claim::reserve(Effort effort) {
  Room room = task_->needs_compaction ? Room::none : Room::ready;
  if (room == Room::ready && task_->has_starved) room = check_room(effort);
  if (room == Room::ready) room = try_reserve(effort);
  if (room == Room::none && effort == Effort::evict) {
    // The task's own inputs may lie so that they split the free room. Clear one stretch for it all.
    release();
    device::Reservation stretch;
    room = memory_->allocate(device_, footprint_bytes(*task_), effort, stretch);
    if (room == Room::ready) {
      memory_->free(device_, std::move(stretch));
      room = try_reserve(effort);
      task_->needs_compaction = false;
    } else {
      task_->needs_compaction = room == Room::later;
    }
    if (room == Room::none) task_->has_starved = true;
  }
  if (room != Room::ready) release();
  return room;
}

// Loading an input counts as progress. So two tasks that cannot fit would keep each other from
// being refused, by loading in turn, unless they first see that there is room for everything.
Room Claim::check_room(Effort effort) {
  std::vector<Block*> missing = leases_.take_resident(*task_);
  std::ranges::sort(missing);
  missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
  Room room = Room::ready;
  for (Block* block : missing) {
    if (room != Room::ready) break;
    room = block->copy_in(device_) != nullptr ? Room::later : add_range(block->size_bytes, effort);
  }
  if (room == Room::ready) room = add_own_ranges(effort);
  release();
  return room;
}

Room Claim::try_reserve(Effort effort) {
  const Room room = leases_.take(*task_, effort);
  if (room != Room::ready) return room;
  // A buffer cannot be overwritten while it is being written to the disk.
  if (task_->in_place && task_->inputs.back()->saving) return Room::later;
  return add_own_ranges(effort);
}

Room Claim::add_range(std::size_t size_bytes, Effort effort) {
  device::Reservation range;
  const Room room = memory_->allocate(device_, size_bytes, effort, range);
  if (room == Room::ready) ranges_.push_back(std::move(range));
  return room;
}

Room Claim::add_own_ranges(Effort effort) {
  const Task& task = *task_;
  Room room = Room::ready;
  ranges_.reserve(ranges_.size() + task.outputs.size() + 1);
  const auto add = [&](std::size_t size_bytes) {
    if (room == Room::ready) room = add_range(size_bytes, effort);
  };
  for (std::size_t i = task.in_place ? 1 : 0; i < task.outputs.size(); ++i) {
    add(task.outputs[i].block->size_bytes);
  }
  if (task.call.scratch_bytes > 0) add(task.call.scratch_bytes);
  for (const BlockPtr& input : task.inputs) {
    if (has_failed(input)) add(input->size_bytes);
  }
  return room;
}

device::Launch Claim::bind(device::EventSet& after) const {
  const Task& task = *task_;
  for (const device::Reservation& range : ranges_) after.add(range.users);
  auto range = ranges_.begin();
  device::Launch launch{task.call.arguments};
  launch.parameters = task.call.parameters;
  if (task.in_place) {
    const device::Reservation& taken = task.inputs.back()->copy_in(device_)->range;
    after.add(taken.users);
    launch.outputs.push_back(taken.data);
  }
  while (launch.outputs.size() < task.outputs.size()) launch.outputs.push_back((range++)->data);
  if (task.call.scratch_bytes > 0) launch.scratch = (range++)->data;
  for (const BlockPtr& input : task.inputs) {
    const Copy* copy = has_failed(input) ? nullptr : input->copy_in(device_);
    if (copy != nullptr) after.add(copy->ready);
    launch.inputs.push_back(copy != nullptr ? copy->range.data : (range++)->data);
  }
  return launch;
}

void Claim::commit(const device::Event& done) {
  const Task& task = *task_;
  leases_.release(done);
  std::size_t bytes_written = 0;
  for (std::size_t i = task.in_place ? 1 : 0; i < task.outputs.size(); ++i) {
    bytes_written += task.outputs[i].block->size_bytes;
  }
  memory_->count_tasks(device_, task.weight(), task.run ? task.run->written_bytes : bytes_written);
  for (const BlockPtr& input : task.inputs) memory_->note_use(*input);
  if (task.in_place) ranges_.insert(ranges_.begin(), memory_->detach(*task.inputs.back(), device_));
  for (std::size_t i = 0; i < ranges_.size(); ++i) {
    ranges_[i].users = {};  // `done` comes after them all.
    if (i < task.outputs.size()) {
      memory_->attach(*task.outputs[i].block, device_, std::move(ranges_[i]), done);
      memory_->note_use(*task.outputs[i].block);
    } else {
      ranges_[i].users.add(done);
      memory_->free(device_, std::move(ranges_[i]));
    }
  }
  ranges_.clear();
}

void Claim::release() {
  leases_.release();
  for (device::Reservation& range : ranges_) memory_->free(device_, std::move(range));
  ranges_.clear();
}

}  // namespace spillway::scheduler
