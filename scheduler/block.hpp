#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "device/context.hpp"
#include "device/slab_allocator.hpp"
#include "scheduler/memory/far_memory.hpp"
#include "scheduler/memory/spill_file.hpp"

namespace spillway::scheduler {

struct Bundle;
class Memory;

/// A device's memory, by its id, or the host's, which comes after the last device.
using TierId = std::size_t;

/// A block's bytes in one tier.
struct Copy {
  TierId tier = 0;
  device::Reservation range;
  device::Event ready;    ///< The bytes are valid after this.
  std::size_t place = 0;  ///< In the tier's list of blocks.
  int leases = 0;         ///< It stays put while there are any.
  int pins = 0;           ///< It stays in its tier while there are any.
  bool loading = false;   ///< Being read from the disk or a rank, so `ready` means nothing yet.

  [[nodiscard]] bool may_be_dropped() const { return leases == 0 && pins == 0; }
};

/// Those of one block. Nearly all have one, which then needs no allocation under the lock.
class Copies {
 public:
  [[nodiscard]] Copy* begin() { return more_.empty() ? &only_ : more_.data(); }
  [[nodiscard]] Copy* end() { return begin() + size_; }
  [[nodiscard]] const Copy* begin() const { return more_.empty() ? &only_ : more_.data(); }
  [[nodiscard]] const Copy* end() const { return begin() + size_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const Copy& operator[](std::size_t index) const { return begin()[index]; }

  Copy& add(Copy copy) {
    if (size_ == 0) {
      size_ = 1;
      return only_ = std::move(copy);
    }
    more_.reserve(size_ + 1);
    if (more_.empty()) more_.push_back(std::move(only_));
    ++size_;
    return more_.emplace_back(std::move(copy));
  }
  void erase(const Copy* copy) {
    if (more_.empty()) {
      only_.ready = {};
    } else {
      more_.erase(more_.begin() + (copy - more_.data()));
    }
    --size_;
  }

 private:
  std::size_t size_ = 0;
  std::vector<Copy> more_;  ///< Empty, or all of them.
  Copy only_;
};

/// A running total of the sizes of some live blocks.
using Tally = std::atomic<std::size_t>;

/// The serial numbers of the queued tasks that read a block.
class PlannedUses {
 public:
  static constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

  [[nodiscard]] std::uint64_t next() const { return first_ < uses_.size() ? uses_[first_] : never; }

  /// Cheap at the end, where nearly all additions are.
  void add(std::uint64_t serial) {
    if (uses_.empty() || uses_.back() <= serial) return uses_.push_back(serial);
    const auto first = uses_.begin() + static_cast<std::ptrdiff_t>(first_);
    uses_.insert(std::upper_bound(first, uses_.end(), serial), serial);
  }

  /// Cheap near the front, where nearly all removals are.
  void remove(std::uint64_t serial) {
    const auto first = uses_.begin() + static_cast<std::ptrdiff_t>(first_);
    const auto use = std::lower_bound(first, uses_.end(), serial);
    std::move_backward(first, use, use + 1);
    if (2 * ++first_ < uses_.size()) return;
    uses_.erase(uses_.begin(), first + 1);
    first_ = 0;
  }

 private:
  std::vector<std::uint64_t> uses_;
  std::size_t first_ = 0;
};

/// Opaque bytes that are written once and never change, so every copy of them is valid. Its memory
/// is freed, in stream order, when the last reference dies.
///
/// Only the scheduler touches the fields that are not constant, and only under `Memory::lock`. For
/// that reason no reference may be dropped while that lock is held.
struct Block : std::enable_shared_from_this<Block> {
  enum class State : std::uint8_t {
    planned,  ///< Its producer has not reached a stream.
    issued,   ///< It has copies, each valid after its event.
    failed
  };

  Block(Memory& keeper, std::size_t size, bool one_of_several)
      : memory(&keeper), size_bytes(size), sharded(one_of_several) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  [[nodiscard]] Copy* copy_in(TierId tier) {
    Copy* const copy = std::ranges::find(copies, tier, &Copy::tier);
    return copy == copies.end() ? nullptr : copy;
  }

  /// For a new block.
  void set_home(device::DeviceId device) {
    home = device;
    if (id == 0 && !site) site = to_index(device);
  }

  /// Whether the disk or another rank has it.
  [[nodiscard]] bool is_stored() const { return on_disk || far; }

  /// Whether it is a replica that no queued task reads, which can be forgotten.
  [[nodiscard]] bool is_spare() const {
    return is_replica && planned_uses.next() == PlannedUses::never;
  }

  Memory* const memory;
  const std::size_t size_bytes;
  /// Part of a matrix of several blocks. Tasks go to such blocks; others are brought to tasks.
  const bool sharded;

  State state = State::planned;
  std::exception_ptr error;
  device::DeviceId home{};
  std::uint64_t serial = 0;  ///< Its producer's.
  Copies copies;
  std::optional<SpillFile::Record> on_disk;
  std::optional<FarCopy> far;  ///< Never together with `on_disk`.
  bool is_tracked = false;     ///< `Memory` may list it, and so must be told of its death.
  bool saving = false;         ///< Being written to one of those.
  int wanted = 0;              ///< By tasks that are reserving now: its host copy must stay too.

  std::shared_ptr<Tally> tally;  ///< Set before it is queued, if an iteration of a loop makes it.
  std::atomic<Bundle*> bundle{nullptr};  ///< Where its producer is kept back, until that is queued.
  PlannedUses planned_uses;
  std::uint64_t last_use = 0;
  std::uint64_t use_count = 0;

  // The same on every rank, and set by the program's thread without the lock.
  std::uint64_t id = 0;  ///< 0 for a block that only this rank knows of.
  int owner = 0;         ///< On other ranks it never leaves the state `planned`.
  /// The device that it is made on, among those of all ranks: see `Sites`. It is set as its
  /// producer is submitted, and stays as it is when the block moves.
  std::optional<std::size_t> site;
  bool travelled = false;  ///< Any rank may have a replica.
  /// Every other rank has a `replica`, which is not dropped but spilled, as its own blocks are.
  bool is_everywhere = false;
  bool held_work_back = false;  ///< Only its absence has kept some work from going to all ranks.

  /// The ranks that it has been sent to, in order. Only its owner knows them all.
  std::vector<int> receivers;
  std::shared_ptr<Block> replica;
  bool is_replica = false;
  std::uint32_t fetches = 0;  ///< Of a replica, in the current loop.
};

using BlockPtr = std::shared_ptr<Block>;

}  // namespace spillway::scheduler
