// A loop's workers keep back the small tasks of successive iterations, and send them on together as
// runs, in which like tasks share launches.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <spillway/types.hpp>
#include <vector>

#include "scheduler/memory/memory.hpp"
#include "scheduler/task.hpp"

namespace spillway::scheduler {

class Scheduler;

/// Tasks that are kept back, each after the producers of its inputs, and none of those in another
/// bundle. Whoever needs one of their blocks sends them all. Its mutex comes before the memory's.
struct alignas(cache_line_bytes) Bundle {
  std::mutex mutex;
  TaskList tasks;
  int lane = 0;
  /// Runs that may still be queued. Freeing their many parts costs far less on the thread that
  /// allocated them.
  std::vector<std::shared_ptr<const Run>> runs;
};

/// Decides what one worker keeps back, and for how long. It is its thread's while it lives.
class Bundler {
 public:
  /// For one of so many `workers`, who share so many `iterations`.
  Bundler(Scheduler& scheduler, int worker, int workers, Index iterations);
  Bundler(const Bundler&) = delete;
  Bundler& operator=(const Bundler&) = delete;
  ~Bundler();

  /// Null unless this thread is a worker of that scheduler's.
  [[nodiscard]] static Bundler* current(const Scheduler& scheduler);

  [[nodiscard]] Bundle& bundle() const { return *bundle_; }

  /// Counts memory that the iteration is about to take. False once that is too much to keep back.
  [[nodiscard]] bool charge(std::size_t size_bytes);
  [[nodiscard]] bool charge(const TaskList& tasks);
  /// Whether tasks that have been charged may join the bundle.
  [[nodiscard]] bool may_keep(const TaskList& tasks) const;
  void end_iteration();

 private:
  void send();

  Scheduler* scheduler_;
  Bundle* bundle_;
  Index most_iterations_;
  Index iterations_;  ///< It starts at another count for each worker, so that they send in turn.
  std::size_t most_bytes_;
  std::size_t own_bytes_ = 0, earlier_bytes_ = 0;  ///< Of this iteration, and those in the bundle.
};

}  // namespace spillway::scheduler
