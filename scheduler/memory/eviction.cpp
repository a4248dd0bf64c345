// Making room in a full tier: who leaves, and where to.
#include <algorithm>
#include <utility>

#include "device/sizes.hpp"
#include "scheduler/memory/memory.hpp"

namespace spillway::scheduler {
namespace {

/// How many blocks one search weighs: few enough to cost little beside moving `size_bytes`.
std::size_t search_width(std::size_t size_bytes) {
  return std::clamp<std::size_t>(size_bytes / (16 * device::kib), 128, 8192);
}

/// An upload into a range waits for the range's last user. Sparing the blocks of the last few tasks
/// lets it start that many tasks early.
constexpr std::uint64_t prefetch_depth = 8;

/// Its last reference has died, and its destructor is waiting for the lock.
///
/// `block` must not be const. That overload converts the weak pointer by locking it for a moment,
/// which could make this the last reference, and run the destructor under the lock.
bool is_dead(Block& block) { return block.weak_from_this().expired(); }

}  // namespace

bool Memory::is_dirty(Block& block, TierId tier) {
  return !has_other_copy(block, tier) && !is_dead(block);
}

/// Some of a tier's blocks, handed out in the order in which they should leave.
class Memory::Victims {
 public:
  Victims(Memory& memory, TierId tier, std::size_t size_bytes)
      : memory_(&memory), tier_(tier), demand_{size_bytes, memory.now_, memory.loop_length_} {}

  /// Turns to the next `count` blocks of the tier.
  void look_at(std::size_t count) {
    Tier& from = memory_->tiers_[tier_];
    blocks_.clear();
    std::size_t crumb_bytes = 0;
    for (std::size_t i = 0; i < count; ++i) {
      Block* block = from.blocks[from.cursor++ % from.blocks.size()];
      if (!may_leave(*block)) continue;
      blocks_.push_back(block);
      if (is_crumb(*block)) crumb_bytes += block->size_bytes;
    }
    crumbs_suffice_ = crumb_bytes >= demand_.size_bytes;
  }

  /// Null when none is left.
  Block* next() {
    std::erase_if(blocks_, [&](Block* block) { return !may_leave(*block); });
    if (blocks_.empty()) return nullptr;
    std::vector<Candidate> candidates;
    std::vector<std::size_t> places;
    Rank best = Rank::crumb;
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      const Rank its = rank(*blocks_[i]);
      if (its < best) {
        best = its;
        candidates.clear();
        places.clear();
      }
      if (its != best) continue;
      candidates.push_back(describe(*blocks_[i]));
      places.push_back(i);
    }
    std::swap(blocks_[places[memory_->policy_->choose(candidates, demand_)]], blocks_.back());
    Block* victim = blocks_.back();
    blocks_.pop_back();
    return victim;
  }

  /// There is nowhere to put a block of this size.
  void rule_out_dirty(std::size_t size_bytes) { too_large_bytes_ = size_bytes; }

 private:
  /// The policy chooses within the first of these classes that has any block.
  enum class Rank : std::uint8_t { spare, ordinary, in_use, crumb };

  [[nodiscard]] bool is_crumb(const Block& block) const {
    return block.size_bytes < demand_.size_bytes / 8;
  }

  [[nodiscard]] Candidate describe(const Block& block) const {
    const std::uint64_t next = block.planned_uses.next();
    return {block.size_bytes, block.last_use, block.use_count,
            next == PlannedUses::never ? std::nullopt : std::optional(next),
            has_other_copy(block, tier_)};
  }

  [[nodiscard]] bool may_leave(Block& block) const {
    const Copy* copy = block.copy_in(tier_);
    if (copy == nullptr || !copy->may_be_dropped()) return false;
    if (!is_dirty(block, tier_)) return true;
    if (block.size_bytes >= too_large_bytes_) return false;
    // Pushing part of a loop's data to the disk, to admit another part, gains nothing.
    return tier_ != memory_->host() ||
           (block.wanted == 0 && demand_.loop_length > 0 && demand_.finds_stale(describe(block)));
  }

  [[nodiscard]] Rank rank(Block& block) const {
    if (is_dead(block)) return Rank::spare;
    if (is_crumb(block) && !crumbs_suffice_) return Rank::crumb;
    if (tier_ == memory_->host())
      return has_other_copy(block, tier_) ? Rank::spare : Rank::ordinary;
    if (demand_.now - block.last_use < prefetch_depth * memory_->devices_.size() &&
        !std::ranges::all_of(block.copy_in(tier_)->range.users, &device::Event::seen)) {
      return Rank::in_use;
    }
    const bool is_replica = nearest_copy(block)->tier != tier_ || (block.is_replica && !block.far);
    return is_replica && block.planned_uses.next() == PlannedUses::never ? Rank::spare
                                                                         : Rank::ordinary;
  }

  Memory* memory_;
  TierId tier_;
  Demand demand_;
  std::vector<Block*> blocks_;
  bool crumbs_suffice_ = false;
  std::size_t too_large_bytes_ = std::numeric_limits<std::size_t>::max();
};

Room Memory::make_room(TierId tier, std::size_t size_bytes, device::Reservation& range) {
  Tier& from = tiers_[tier];
  Victims victims(*this, tier, size_bytes);
  // While a store can take the block instead, room on the host is not worth a long search.
  const bool thorough = tier != host() || !store_has_room(size_bytes);
  const auto to_search = [&] {
    return thorough ? from.blocks.size() : std::min(from.blocks.size(), search_width(size_bytes));
  };
  for (std::size_t unseen = to_search(); unseen > 0 && from.leaving_bytes < size_bytes;) {
    const std::size_t count = std::min(unseen, search_width(size_bytes));
    unseen -= count;
    victims.look_at(count);
    while (Block* victim = victims.next()) {
      const bool dirty = is_dirty(*victim, tier);
      const Room left = evict(*victim, tier);
      if (left == Room::none) {
        victims.rule_out_dirty(victim->size_bytes);
        continue;
      }
      if (left == Room::later) {
        // Either the host is making room for the victim, or the victim is on its way to the disk.
        if (!victim->saving) return Room::later;
        if (from.leaving_bytes < size_bytes) continue;
        write_ahead(tier, victims);
        return Room::later;
      }
      unseen = to_search();
      device::Reservation found;
      const Room room = take_free(tier, size_bytes, found);
      if (room == Room::none) continue;
      if (room == Room::later) return room;
      try {
        if (dirty && victim->copy_in(host()) != nullptr) write_ahead(tier, victims);
      } catch (const std::exception&) {
        free(tier, std::move(found));
        throw;
      }
      range = std::move(found);
      return Room::ready;
    }
  }
  if (busy()) return Room::later;
  return tier != host() ? compact(tier, size_bytes, range) : Room::none;
}

// The last resort, when the room is there but in scattered gaps and no block has anywhere to go.
Room Memory::compact(TierId device, std::size_t size_bytes, device::Reservation& range) {
  constexpr std::size_t most_copies_per_block = 64;
  device::SlabAllocator& allocator = tiers_[device].allocator;
  if (allocator.budget_bytes() - allocator.used_bytes() < size_bytes) return Room::none;
  const auto address_of = [&](Block* block) { return block->copy_in(device)->range.data; };
  std::vector<Block*> blocks = tiers_[device].blocks;
  std::erase_if(blocks, [&](Block* block) { return block->copy_in(device)->leases > 0; });
  std::ranges::sort(blocks, {}, address_of);
  device::Stream& stream = devices_[device]->upload_stream();
  for (Block* block : blocks) {
    Copy* copy = block->copy_in(device);
    const std::size_t length = copy->range.size_bytes;
    const auto gap = allocator.take_gap_below(copy->range.data, length / most_copies_per_block);
    if (!gap) continue;
    device::EventSet users = copy->range.users;
    users.add(gap->users);
    const auto slide = [&stream, users, ready = copy->ready, to = gap->data,
                        gap_bytes = gap->size_bytes, length] {
      stream.wait(users);
      stream.wait(ready);
      // In pieces no longer than the gap, so that no copy overlaps its source.
      for (std::size_t done = 0; done < length; done += gap_bytes) {
        stream.copy(to + done, to + gap_bytes + done, std::min(gap_bytes, length - done));
      }
      return stream.record();
    };
    copy->ready = devices_[device]->defer(stream, slide);
    copy->range = {gap->data, length, {}};
    copy->range.users.add(copy->ready.whatever_the_outcome());
    allocator.free({gap->data + length, gap->size_bytes, copy->range.users});
    const Room room = take_free(device, size_bytes, range);
    if (room != Room::none) return room;
  }
  return Room::none;
}

Room Memory::evict(Block& block, TierId tier) {
  if (is_dirty(block, tier)) {
    Room room = copy_to_peer(block, tier, Peers::linked_and_idle);
    if (room == Room::none) room = copy_down(block, tier, true);
    if (room == Room::none) room = copy_to_peer(block, tier, Peers::any);
    if (room != Room::ready) return room;
  }
  drop(block, tier);
  ++tiers_[tier].traffic.evictions;
  return Room::ready;
}

Room Memory::copy_to_peer(Block& block, TierId from, Peers peers) {
  if (from == host()) return Room::none;
  // While it can, a peer keeps a quarter of its budget for its own work, or it would only pass the
  // block on.
  const std::size_t needed_bytes =
      block.size_bytes + (peers == Peers::any ? 0 : budget_bytes(0) / 4);
  const auto room_in = [&](TierId peer) {
    const device::SlabAllocator& allocator = tiers_[peer].allocator;
    return static_cast<std::ptrdiff_t>(allocator.budget_bytes() - allocator.used_bytes()) -
           tiers_[peer].expected;
  };
  const auto cost = [&](TierId peer) {
    return std::pair(distances_.between(peer, from), -room_in(peer));
  };
  std::optional<TierId> best;
  for (TierId peer = 0; peer < host(); ++peer) {
    if (peer == from || std::cmp_less(room_in(peer), needed_bytes)) continue;
    if (peers != Peers::any && distances_.between(peer, from) == device::Distances::through_host)
      continue;
    if (!best || cost(peer) < cost(*best)) best = peer;
  }
  if (!best) return Room::none;
  device::Reservation range;
  const Room room = allocate(*best, block.size_bytes, Effort::free_room, range);
  if (room != Room::ready) return room;
  replicate("evict to peer", block, from, *best, std::move(range));
  block.home = devices_[*best]->id();
  has_moved_homes_ = true;
  tiers_[from].traffic.bytes_evicted_to_peers += block.size_bytes;
  return Room::ready;
}

Room Memory::copy_down(Block& block, TierId from, bool leaving) {
  if (from != host()) {
    device::Reservation range;
    const Room room = allocate_near(from, block.size_bytes, Effort::evict, range);
    if (room == Room::ready) replicate("evict to host", block, from, host(), std::move(range));
    if (room == Room::ready || tiers_[host()].leaving_bytes > 0) return room;
    if (is_resizing(host())) return Room::later;
  }
  if (start_save(block, from, leaving)) return Room::later;
  return Room::none;
}

// A tier that had to write one block out will soon need to write the next.
void Memory::write_ahead(TierId tier, Victims& victims) {
  if (tier == host()) return;
  Block* next = victims.next();
  if (next == nullptr || !is_dirty(*next, tier)) return;
  device::Reservation range;
  const Room room = allocate_near(tier, next->size_bytes, Effort::free_room, range);
  if (room == Room::ready) {
    replicate("write back to host", *next, tier, host(), std::move(range));
  } else if (room == Room::none && tiers_[tier].leaving_bytes > 0 &&
             store_has_room(next->size_bytes)) {
    start_save(*next, tier, false);
  }
}

}  // namespace spillway::scheduler
