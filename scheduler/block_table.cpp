#include "scheduler/block_table.hpp"

#include <stdexcept>

#include "scheduler/memory/memory.hpp"

namespace spillway::scheduler {

BlockTable::BlockTable(std::size_t size, std::size_t first, std::vector<BlockPtr> own,
                       std::uint64_t first_id, Namer namer)
    : size_(size),
      first_(first),
      own_(std::move(own)),
      others_(std::make_unique<Others>()),
      identity_(first_id),
      is_dealt_(true) {
  others_->first_id = first_id;
  others_->namer = std::move(namer);
  for (std::size_t i = 0; i < own_.size(); ++i) {
    if (own_[i]) own_[i]->id = first_id + first + i;
  }
}

BlockTable::~BlockTable() {
  constexpr std::size_t few = 8;
  if (own_.size() <= few || !own_.front() || own_.front()->memory->process().inherited()) return;
  Memory& memory = *own_.front()->memory;
  const Memory::Lock lock = memory.lock();
  memory.forget_unshared(own_);
}

std::uint64_t BlockTable::placement() const {
  if (others_) return 0;
  const std::atomic_ref known(placement_);
  std::uint64_t hash = known.load(std::memory_order_relaxed);
  if (hash != 0) return hash;
  hash = 1;
  for (const BlockPtr& block : own_) hash = hash * 0x100000001B3 + block->site.value_or(-1) + 1;
  known.store(hash, std::memory_order_relaxed);
  return hash;
}

const BlockPtr& BlockTable::name(std::size_t index) const {
  if (!others_ || index >= size_) throw std::logic_error{"a value has no such block"};
  const std::lock_guard lock(others_->mutex);
  if (const auto known = others_->names.find(index); known != others_->names.end()) {
    return known->second;
  }
  BlockPtr block = others_->namer(index);
  block->id = others_->first_id + index;
  block->travelled = others_->travelled;
  return others_->names.emplace(index, std::move(block)).first->second;
}

const std::vector<BlockPtr>& BlockTable::all() const {
  if (!others_) return own_;
  std::unique_lock lock(others_->mutex);
  if (!others_->all.empty()) return others_->all;
  lock.unlock();
  std::vector<BlockPtr> blocks(size_);
  for (std::size_t i = 0; i < size_; ++i) blocks[i] = (*this)[i];
  lock.lock();
  if (others_->all.empty()) others_->all.swap(blocks);
  return others_->all;
}

void BlockTable::for_each_known(
    const std::function<void(std::size_t, const BlockPtr&)>& visit) const {
  for (std::size_t i = 0; i < own_.size(); ++i) {
    if (own_[i]) visit(first_ + i, own_[i]);
  }
  if (!others_) return;
  const std::lock_guard lock(others_->mutex);
  for (const auto& [index, block] : others_->names) visit(index, block);
}

std::optional<std::uint64_t> BlockTable::first_id() const {
  return others_ ? std::optional(others_->first_id) : std::nullopt;
}

std::uint64_t BlockTable::identity() const {
  if (identity_ != 0) return identity_;
  for (const BlockPtr& block : own_) identity_ = identity_ * 0x100000001B3 + block->id;
  return identity_;
}

bool BlockTable::is_dealt(const std::function<std::size_t(std::size_t)>& site_of) const {
  if (!is_dealt_) {
    std::size_t index = 0;
    is_dealt_ = std::ranges::all_of(own_, [&](const BlockPtr& block) {
      return block->sharded && block->site == site_of(index++);
    });
  }
  return *is_dealt_;
}

void BlockTable::note_travelled() const {
  if (others_) {
    const std::lock_guard lock(others_->mutex);
    others_->travelled = true;
  }
  for_each_known([](std::size_t /*index*/, const BlockPtr& block) { block->travelled = true; });
}

}  // namespace spillway::scheduler
