#include "scheduler/block_lot.hpp"

#include <atomic>
#include <memory>

#include "device/fork.hpp"

namespace spillway::scheduler {

struct BlockLot::Records {
  std::size_t count;
  std::atomic<std::size_t> users;  ///< The lot, and the blocks that are alive or yet to be made.
  std::size_t made = 0;
  std::unique_ptr<std::byte[]> bytes{};  // NOLINT(*-c-arrays)

  void release(std::size_t some) noexcept {
    if (users.fetch_sub(some, std::memory_order_acq_rel) == some) delete this;
  }
};

template <class T>
struct BlockLot::Allocator : device::ProcessAllocator<T> {
  explicit Allocator(Records* all) : records(all) {}
  template <class Other>
  explicit Allocator(const Allocator<Other>& other)
      : device::ProcessAllocator<T>(other), records(other.records) {}

  // Only here is a record's size known, with its counts of references.
  [[nodiscard]] T* allocate(std::size_t /*one*/) {
    // NOLINTNEXTLINE(*-c-arrays)
    if (!records->bytes)
      records->bytes = std::make_unique_for_overwrite<std::byte[]>(records->count * sizeof(T));
    return reinterpret_cast<T*>(records->bytes.get()) + records->made++;
  }
  void deallocate(T* /*record*/, std::size_t /*one*/) noexcept {
    if (!this->process.inherited()) records->release(1);
  }

  bool operator==(const Allocator& other) const { return records == other.records; }

  Records* records;
};

BlockLot::BlockLot(Memory& memory, std::size_t count)
    : memory_(&memory), records_(new Records{count, count + 1}) {}

BlockLot::~BlockLot() { records_->release(records_->count - records_->made + 1); }

BlockPtr BlockLot::make(std::size_t size_bytes) {
  return std::allocate_shared<Block>(Allocator<Block>(records_), *memory_, size_bytes, true);
}

}  // namespace spillway::scheduler
