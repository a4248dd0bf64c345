#pragma once

#include <exception>
#include <vector>

#include "scheduler/memory/memory.hpp"
#include "scheduler/task.hpp"

namespace spillway::scheduler {

/// Bytes that a task needs on its device at once.
std::size_t footprint_bytes(const Task& task);

/// The failure of an input that `output` is computed from, if there is one.
std::exception_ptr inherited_failure(const Task& task, const Task::Output& output);

/// Leases on a device's copies of some blocks. Used under the lock.
class Leases {
 public:
  Leases(Memory& memory, TierId device) : memory_(&memory), device_(device) {}
  Leases(const Leases&) = delete;
  Leases& operator=(const Leases&) = delete;
  ~Leases() { release(); }

  /// Fetches and leases a task's issued inputs. All that are on the disk start loading together.
  [[nodiscard]] Room take(const Task& task, Effort effort);
  /// Leases those of them that are here, and returns the others.
  std::vector<Block*> take_resident(const Task& task);
  /// Notes that the leased copies are read until `event`, and lets go of them.
  void release(const device::Event& event = {});

 private:
  bool lease_if_here(Block& block);

  Memory* memory_;
  TierId device_;
  std::vector<Block*> leased_;
};

/// All the memory of one task, held from its reservation until it is on a stream. Used under the
/// lock. If it dies uncommitted, it gives everything back.
class Claim {
 public:
  Claim(Memory& memory, TierId device, Task& task)
      : memory_(&memory), device_(device), task_(&task), leases_(memory, device) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { release(); }

  /// Inputs, outputs and scratch, all together or not at all.
  [[nodiscard]] Room reserve(Effort effort);

  /// The addresses for the kernel. Adds what its stream must wait for to `after`.
  [[nodiscard]] device::Launch bind(device::EventSet& after) const;

  /// Hands the outputs their memory, valid after `done`. They are not yet marked as issued.
  void commit(const device::Event& done);

 private:
  Room try_reserve(Effort effort);
  Room check_room(Effort effort);
  Room add_range(std::size_t size_bytes, Effort effort);
  Room add_own_ranges(Effort effort);
  void release();

  Memory* memory_;
  TierId device_;
  Task* task_;
  Leases leases_;
  /// The outputs that are not in place, then the scratch, then stand-ins for failed inputs.
  std::vector<device::Reservation> ranges_;
};

}  // namespace spillway::scheduler
