#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "device/buffer.hpp"
#include "device/context.hpp"
#include "device/float_environment.hpp"
#include "scheduler/claim.hpp"
#include "scheduler/task.hpp"

namespace spillway::scheduler {

/// Puts one device's tasks on its streams, from the device's own thread.
///
/// Each lane is a queue that feeds one compute stream, in order. The task at its head goes once its
/// producers are on their streams and its memory is reserved, together with as many like tasks
/// behind it as its kernel takes in one launch. Calls need the memory's lock.
class Dispatcher {
 public:
  struct Hooks {
    /// Tasks have left the queues, and their blocks are released.
    std::function<void(std::uint64_t generation, std::size_t count)> retired;
    /// The dispatcher has found nothing more that it can do.
    std::function<void()> stalled;
    /// Whether a thread is about to let go of blocks that queued tasks could then update in place.
    std::function<bool()> expects_release;
  };

  Dispatcher(device::DeviceContext& context, Memory& memory, const MemorySettings& settings,
             Hooks hooks);

  /// Moves the first of `tasks` to the end of a lane.
  void enqueue(int lane, TaskList& tasks);
  /// Makes it look at its queues again.
  void wake();
  /// The same, but a turn of launches is made on this thread, unless the device's own is at work or
  /// a task would call the program's code. For a CPU device.
  void wake_here(Memory::Lock& lock);
  /// While there is room, nobody asks when blocks are next used, and runs do not say. This makes up
  /// for that.
  void note_uses_of_runs();
  /// Appends retired tasks, which are best freed by the thread that makes new ones: memory that
  /// is freed on another is slow to use again.
  void give_spent(TaskList& tasks) { tasks.splice(tasks.end(), spent_); }
  /// From now on, tasks fail instead of running.
  void cancel() { cancelled_ = true; }

  /// Whether it is running, or will be again without anyone's help.
  [[nodiscard]] bool active() const;
  /// Whether it holds memory that it is about to give back. It then announces progress.
  [[nodiscard]] bool launching() const { return launching_; }
  /// The serial of its oldest task that found no memory, if there is one.
  [[nodiscard]] std::optional<std::uint64_t> oldest_starved() const;
  /// Fails that task with `OutOfMemory`.
  void give_up_on_starved();

  void add_kernel_counters(std::map<std::string, KernelCounters>& totals) const;
  void reset_kernel_counters();

 private:
  using Lock = Memory::Lock;

  /// A sweep's results are lost with one of its tasks, so the others do not each search for room.
  struct Refusal {
    std::exception_ptr error;
    std::uint64_t serial = 0, sweep = 0;

    [[nodiscard]] bool covers(const Task& task) const {
      return task.serial == serial || (sweep != 0 && task.sweep == sweep);
    }
  };
  struct Lane {
    TaskList queue;
    std::deque<device::Event> in_flight;
    bool paused = false;   ///< Until `watcher` sees an event.
    bool starved = false;  ///< Its head found no memory.
    bool loading = false;  ///< Its head waits for an input from a store. At most one lane does.
    Refusal refusal;
    device::Worker watcher{"spillway-watch"};
  };
  struct KernelTime {
    std::uint64_t tasks = 0;
    device::Nanoseconds time{0};
  };

  /// Some launches, by the thread that has set `running_`. The device's own goes on from there.
  void take_turn(Lock& lock, bool may_call_program);
  void note_queued(Task& task);
  void note_dequeued(const Task& task);
  [[nodiscard]] bool is_ready(const Task& task) const;
  bool advance_any(Lock& lock);
  /// Launches the run at a lane's head if all its jobs have their memory, and else splits it.
  Room advance_run(Lock& lock, int lane);
  void split_head(Lock& lock, TaskList& queue);
  Room advance(Lock& lock, int lane);
  void fill_batch(TaskList& queue, std::deque<Claim>& claims);
  [[nodiscard]] bool is_loading(const Task& task) const;
  void prefetch_from_disk(const TaskList& queue);
  void launch(Lock& lock, int lane, std::deque<Claim>& claims);
  /// Without the lock. `times` has one for each launch, or none.
  void start(const TaskList& tasks, device::Stream& stream, std::vector<device::Launch> batch,
             std::span<device::Nanoseconds* const> times) const;
  TaskList dequeue(Lane& lane, std::size_t count);
  void judge(Lock& lock, int lane, TaskList tasks);
  void retire(Lock& lock, TaskList tasks, const std::exception_ptr& error);
  void watch(Lane& lane, device::Event event, std::function<void(Lock&, std::exception_ptr)> then);
  std::int64_t* verdicts_of(int lane);

  device::DeviceContext* context_;
  Memory* memory_;
  TierId tier_;
  bool timed_, skips_kernels_;
  Hooks hooks_;
  device::FloatEnvironment float_environment_;
  std::size_t unnoted_runs_ = 0, impure_tasks_ = 0;
  bool running_ = false;
  bool launching_ = false;
  bool cancelled_ = false;
  TaskList spent_;
  device::Storage verdicts_;
  std::map<std::string, KernelTime, std::less<>> kernel_times_;
  std::array<Lane, device::lane_count> lanes_;
};

}  // namespace spillway::scheduler
