#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "scheduler/sites.hpp"
#include "scheduler/task.hpp"

namespace spillway::scheduler {

class Scheduler;

/// While one lives, the tasks that its thread submits are kept here and never run.
class Rehearsal {
 public:
  /// The tasks of one kernel.
  struct Stage {
    std::string kernel;
    std::size_t tasks = 0;
    std::size_t read_bytes = 0, written_bytes = 0;
  };
  /// Each block counts once for each device that lacks it now. Evictions are not foreseen.
  struct Moves {
    std::size_t from_host = 0, from_store = 0, between_devices = 0, between_ranks = 0;
  };

  Rehearsal(Scheduler& scheduler, int rank, Sites sites);
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal();

  /// This thread's, or null.
  [[nodiscard]] static Rehearsal* current();

  void keep(TaskList tasks) { tasks_.splice(tasks_.end(), tasks); }

  [[nodiscard]] std::vector<Stage> stages() const;
  [[nodiscard]] Moves moves() const;

 private:
  Scheduler* scheduler_;
  int rank_;
  Sites sites_;
  TaskList tasks_;
};

}  // namespace spillway::scheduler
