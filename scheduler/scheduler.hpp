#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "device/context_pool.hpp"
#include "scheduler/bundler.hpp"
#include "scheduler/counters.hpp"
#include "scheduler/dispatcher.hpp"
#include "scheduler/loop.hpp"
#include "scheduler/memory/memory.hpp"
#include "scheduler/partners.hpp"
#include "scheduler/task.hpp"

namespace spillway::scheduler {

/// Where a block's copies are.
struct Whereabouts {
  std::vector<int> devices;
  bool on_host = false;
  bool on_disk = false;
  bool on_lender = false;
};

/// A range of a device, and the point after which it has its bytes.
struct Filled {
  TierId device = 0;
  device::Reservation range;
  device::Event ready;
};

/// Runs tasks on the devices of a pool, within the memory budgets. Thread-safe.
///
/// A task's failure, a lack of memory included, goes to its outputs and to whatever is computed
/// from them, and is thrown when one of those is read.
class Scheduler {
 public:
  using StepBuilder = std::function<void(std::size_t step, TaskList& tasks)>;

  /// The most steps of a sweep that are built before the first of them is followed.
  static constexpr std::size_t steps_per_wave = 1024;

  /// Held around `submit` and `sweep` by a thread that may let go of blocks afterwards. No task is
  /// refused for lack of memory until it has, so whether a program fits does not depend on timing.
  class Planning {
   public:
    explicit Planning(Scheduler& scheduler);
    Planning(const Planning&) = delete;
    Planning& operator=(const Planning&) = delete;
    ~Planning();

   private:
    Scheduler* scheduler_;
  };

  /// Held around queuing tasks that `update` blocks, by a thread that then lets go of those blocks
  /// and waits for nothing in between. The tasks are held back meanwhile, to run in place.
  class Handover {
   public:
    explicit Handover(Scheduler& scheduler);
    Handover(const Handover&) = delete;
    Handover& operator=(const Handover&) = delete;
    ~Handover();

   private:
    Scheduler* scheduler_;
  };

  /// Reserves all of the pool's contexts.
  Scheduler(device::ContextPool& pool, const MemorySettings& settings);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  /// Abandons the queued tasks. Every block that they do not hold must be dead.
  ~Scheduler();

  /// From now on it is one of several, and tasks go through `partners`.
  void join(Partners& partners, FarMemory& far);
  /// Abandons the queued tasks, and forgets the partners.
  void stop();

  [[nodiscard]] std::size_t device_count() const { return contexts_.size(); }
  /// Null unless the devices are traced.
  [[nodiscard]] device::Timeline* timeline() const { return contexts_.front()->timeline(); }
  /// The budgets of all devices.
  [[nodiscard]] std::size_t device_bytes() const {
    return device_count() * memory_.budget_bytes(0);
  }

  /// A block for a task to write, or for `write`.
  [[nodiscard]] BlockPtr make_block(std::size_t size_bytes, bool sharded) {
    return device::make_process_owned<Block>(memory_, size_bytes, sharded);
  }

  /// Queues tasks, each after the producers of its inputs, or keeps them in a worker's bundle.
  /// Waits only if the window is full.
  void submit(TaskList tasks);
  /// The same for tasks that run on this rank, and read only its blocks.
  void submit_here(TaskList tasks);

  /// Shards an operation into `count` steps that do not depend on each other, and queues them.
  /// `build` makes a step's tasks, on any of TBB's threads. Then `follow`, if given, may add tasks
  /// that read those of several steps; it is called in order, on this thread.
  void sweep(std::size_t count, const StepBuilder& build, const StepBuilder& follow = {});

  /// Sets aside so many numbers for `Task::sweep`, which follow the one that it returns.
  [[nodiscard]] std::uint64_t reserve_sweeps(std::uint64_t count) {
    return sweeps_.fetch_add(count);
  }

  /// Whether each block that is given a site is still at home there, and needs no loading.
  [[nodiscard]] bool are_at_hand(std::span<const BlockPtr* const> blocks,
                                 std::span<const std::optional<std::size_t>> sites);

  /// Until the tasks submitted so far are done. @throws DeviceError if a device has failed.
  void wait();

  /// Fills a new block from the host. @throws OutOfMemory
  void write(Block& block, std::optional<std::size_t> shard, const Memory::Writer& writer);
  /// The same for blocks of different devices, whose links then work at once.
  void write(std::span<const Memory::Filling> fillings, std::span<const std::size_t> shards);
  /// Waits until a block's producer is on a stream, and returns the block's failure, if any.
  [[nodiscard]] std::exception_ptr outcome(const Block& block);
  /// Waits until a block's bytes are there, or throws its failure.
  void await(Block& block);
  /// Waits for a block and shows some of its bytes, or throws its failure.
  void read(Block& block, std::size_t offset, std::size_t size_bytes, const Memory::Reader& reader);

  // For work that the program queues itself.
  /// A range that belongs to no block, and so stays until `release` or `adopt`. @throws OutOfMemory
  [[nodiscard]] device::Reservation reserve(TierId device, std::size_t size_bytes);
  void release(TierId device, device::Reservation range);
  /// Makes a reserved range a new block, whose tasks run on device `home`, counted round.
  void adopt(Block& block, std::size_t home, Filled bytes);
  /// Brings a block to a device, where its address holds until `end_lease`. Its bytes are valid
  /// after the event. @throws OutOfMemory, or the block's failure.
  [[nodiscard]] std::pair<std::byte*, device::Event> lease(Block& block, TierId device);
  void end_lease(Block& block, TierId device, const device::Event& done);

  /// Starts to bring blocks to their devices, as many as fit there.
  void prefetch(const std::vector<BlockPtr>& blocks);
  /// Brings a block to its device and holds it there until `unpin`. @throws OutOfMemory
  [[nodiscard]] TierId pin(Block& block);
  void unpin(Block& block, TierId device);
  /// Moves blocks off the devices, except those that are pinned. @throws OutOfMemory
  void offload(const std::vector<BlockPtr>& blocks);
  void release_cached();
  /// Waits until the block's producer is on a stream.
  [[nodiscard]] Whereabouts locate(Block& block);

  [[nodiscard]] Counters counters();
  void reset_counters();

 private:
  // They queue work beside the tasks, under the same lock.
  friend class Exchange;
  friend class SharedBlocks;
  friend class Bundler;
  friend class Rehearsal;  // It looks where blocks are.

  using Lock = Memory::Lock;

  void pass_on(TaskList tasks);
  /// Waits while this thread's iteration, if any, must leave the memory to older ones.
  void admit(const std::vector<Block*>& blocks, bool planning);
  Copy& bring(Lock& lock, const char* what, Block& block, TierId device);
  void await_window(Lock& lock);
  [[nodiscard]] std::size_t device_of(const Task& task) const;
  /// Moves the first of `tasks` to its device's queue.
  device::DeviceId enqueue_first(TaskList& tasks, int lane = current_home().lane);
  [[nodiscard]] bool dispatches_on_callers_thread() const;
  void wake_dispatchers();
  void complete_planned_uses();
  /// Starts a generation with other work in it, which counts as `weight` tasks until it retires.
  std::uint64_t start_generation(std::size_t weight);
  [[nodiscard]] std::uint64_t oldest_generation() const {
    return queued_by_generation_.empty() ? generation_ : queued_by_generation_.begin()->first;
  }
  [[nodiscard]] std::size_t first_wave_size(std::size_t count);
  void await_issue(Lock& lock, const Block& block);
  void await_queued_tasks(Lock& lock);
  void insist(Lock& lock, const char* what, std::size_t size_bytes, TierId tier,
              const std::function<Room()>& request);
  void note_retired(std::uint64_t generation, std::size_t count);
  void check_for_starvation();

  // bundles.cpp. None of them waits for anything but locks, and only the last is given one.
  void keep(Bundle& bundle, TaskList tasks);
  void send(Bundle& bundle);
  void send_producers(const TaskList& tasks, const Bundle* except);
  void send_all(Lock& lock);

  std::vector<device::ContextPool::Lease> contexts_;
  Memory memory_;
  std::deque<Dispatcher> dispatchers_;
  Partners* partners_ = nullptr;
  std::atomic<bool> is_starved_{false};  ///< When the work last came to a halt.
  // Planners write these without the lock.
  alignas(cache_line_bytes) std::atomic<std::uint64_t> sweeps_{0};
  std::atomic<int> planners_{0};
  alignas(cache_line_bytes) std::uint64_t serials_ = 0;
  std::uint64_t generation_ = 0;
  std::map<std::uint64_t, std::size_t> queued_by_generation_;
  std::atomic<std::size_t> queued_{0};
  std::atomic<int> filled_bundles_{0};
  int handovers_ = 0;
  int blocked_submitters_ = 0;
  bool closing_ = false;
  std::array<Bundle, 8 * std::size_t{device::lane_count}> bundles_;  ///< Workers take them in turn.
};

}  // namespace spillway::scheduler
