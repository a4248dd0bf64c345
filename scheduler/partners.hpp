#pragma once

#include <cstdint>

#include "scheduler/task.hpp"

namespace spillway::scheduler {

/// The other ranks, as a scheduler sees them.
class Partners {
 public:
  enum class Motion : std::uint8_t {
    none,    ///< No exchange can go on until this rank's tasks do.
    moving,  ///< One is under way, after which blocks may die.
    starved  ///< One has found no memory.
  };

  Partners() = default;
  Partners(const Partners&) = delete;
  Partners& operator=(const Partners&) = delete;
  virtual ~Partners() = default;

  /// Takes the program's tasks, and queues this rank's share by the next `flush`.
  virtual void route(TaskList tasks) = 0;
  virtual void flush() = 0;

  // Under the memory's lock.
  [[nodiscard]] virtual Motion motion() const = 0;
  /// Has the starved exchange try once more, and then fail with `OutOfMemory`.
  virtual void give_up() = 0;
};

}  // namespace spillway::scheduler
