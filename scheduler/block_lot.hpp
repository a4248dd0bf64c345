#pragma once

#include <cstddef>

#include "scheduler/block.hpp"

namespace spillway::scheduler {

/// Makes blocks whose records lie in one allocation, which lasts until all have died. In a loop the
/// devices' threads drop one step's records while the program's thread makes the next's, and one by
/// one they would all wait for the heap's lock.
class BlockLot {
 public:
  BlockLot(Memory& memory, std::size_t count);
  BlockLot(const BlockLot&) = delete;
  BlockLot& operator=(const BlockLot&) = delete;
  ~BlockLot();

  /// A sharded one, as from `Scheduler::make_block`. Up to `count` times.
  [[nodiscard]] BlockPtr make(std::size_t size_bytes);

 private:
  struct Records;
  template <class T>
  struct Allocator;

  Memory* memory_;
  Records* records_;
};

}  // namespace spillway::scheduler
