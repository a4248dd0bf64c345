#pragma once

#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "device/context.hpp"
#include "device/fork.hpp"
#include "device/heap_reserve.hpp"
#include "device/peers.hpp"
#include "device/ranks/link.hpp"
#include "device/slab_allocator.hpp"
#include "scheduler/block.hpp"
#include "scheduler/counters.hpp"
#include "scheduler/memory/policies.hpp"
#include "scheduler/memory/spill_file.hpp"
#include "scheduler/memory/staging.hpp"

namespace spillway::scheduler {

inline constexpr std::size_t cache_line_bytes = 64;

struct MemorySettings {
  std::size_t device_bytes = 0;  ///< For each device.
  std::size_t host_bytes = 0;
  std::uint64_t disk_bytes = 0;
  std::filesystem::path spill_dir{};
  Eviction eviction = Eviction::planned;
  bool timed = false;                    ///< Measure copies and kernels for a report.
  device::PeerCopier* copier = nullptr;  ///< Replaces plain copies between devices.
  device::Distances distances{};
  /// Slabs are taken and returned on threads of their own, so that the other devices go on.
  bool resizes_aside = false;
  bool skips_kernels = false;  ///< All else is done, so blocks hold any bytes.
};

/// The answer to a request for memory.
enum class Room : std::uint8_t {
  ready,
  later,  ///< After a save, a load, an access or a new slab. Progress is then announced.
  none    ///< Not until blocks die.
};

/// How far a request may go.
enum class Effort : std::uint8_t {
  free_room,  ///< It evicts nothing, and brings nothing from the host or the disk.
  evict
};

/// The copies of all blocks: in the devices, the host, and the stores, which are other ranks'
/// memory and the disk. Each is under a hard budget.
///
/// Moves between devices and the host are queued on streams and take effect here at once: a range
/// is free as soon as the copy out of it is queued, and carries that copy's event. So the caller
/// runs far ahead of the devices, and uploads, downloads and kernels overlap by themselves. Only
/// the stores are waited for, because their writes and reads can fail.
///
/// One lock guards this and the whole scheduler. Calls need it held unless they say otherwise. So
/// that it holds up no other device, the copies of several devices are deferred: each has its event
/// at once, and reaches the driver after the lock is dropped. If one is refused there, whatever
/// reads its bytes gets the error.
class Memory {
 public:
  using Lock = std::unique_lock<device::HeapReserve::Mutex>;

  /// `on_progress` is called under the lock whenever a refused request might now succeed,
  /// and `before_eviction` when the blocks' `planned_uses` must be complete.
  Memory(std::vector<device::DeviceContext*> devices, const MemorySettings& settings,
         std::function<void()> on_progress, std::function<void()> before_eviction);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  /// Not under the lock. The streams must be idle.
  ~Memory();

  [[nodiscard]] device::ProcessMark process() const { return process_; }
  [[nodiscard]] Lock lock();
  void announce_progress();
  /// An announcement that the dispatchers need not hear.
  void wake_waiters() {
    ++announcements_;
    progressed_.notify_all();
  }
  /// Sleeps until the next announcement.
  void await_progress(Lock& held);
  /// The same, unless an `Interruption` ends the wait. The lock is then held too.
  void await_progress_or_interruption(Lock& held);

  [[nodiscard]] TierId host() const { return devices_.size(); }
  [[nodiscard]] std::size_t budget_bytes(TierId tier) const;
  /// Whether something is under way that holds memory, and will announce progress when it ends.
  [[nodiscard]] bool busy() const { return activities_ > 0; }
  void begin_activity() { ++activities_; }
  void end_activity() {
    --activities_;
    announce_progress();
  }
  void set_far_memory(FarMemory* far) { far_ = far; }
  /// Whether a block has ever been given another home than its site.
  [[nodiscard]] bool has_moved_homes() const { return has_moved_homes_; }
  [[nodiscard]] bool holds_evicted_blocks() const {
    return !tiers_.back().blocks.empty() || file_.used_bytes() > 0 || borrowed_bytes_ > 0;
  }

  /// Whether the host and the disk could take all that the devices hold, and so much more.
  [[nodiscard]] bool could_empty_devices(std::size_t more_bytes) const;

  /// A range that belongs to no block yet.
  [[nodiscard]] Room allocate(TierId tier, std::size_t size_bytes, Effort effort,
                              device::Reservation& range);
  /// The same on the host, in the NUMA node of a device while the budget allows.
  [[nodiscard]] Room allocate_near(TierId device, std::size_t size_bytes, Effort effort,
                                   device::Reservation& range);
  void free(TierId tier, device::Reservation range);
  /// Whether its slabs are being changed, so that even a request for free room may get `later`.
  [[nodiscard]] bool is_resizing(TierId tier) const { return tiers_[tier].resizing; }
  /// Makes `range` a copy of `block`.
  Copy& attach(Block& block, TierId tier, device::Reservation range, device::Event ready);
  /// Takes a copy's range away from its block.
  device::Reservation detach(Block& block, TierId tier);

  /// Marks a block as failed for good, and frees what it can of it.
  void fail(Block& block, std::exception_ptr cause);

  /// Sees that an issued block has a copy on a device.
  [[nodiscard]] Room fetch(Block& block, TierId device, Effort effort);
  /// Leaves an issued block with no copy on a device, except those that are leased or pinned.
  [[nodiscard]] Room offload(Block& block);

  /// Counts tasks as issued. That is the clock by which uses are dated.
  void count_tasks(TierId device, std::size_t count, std::size_t bytes_written);
  void note_use(Block& block) const;
  /// Notes the bytes that queued tasks will add to a device, so that peers leave room for them.
  void expect(TierId device, std::ptrdiff_t size_bytes) { tiers_[device].expected += size_bytes; }

  /// Drops redundant copies, and returns unused slabs and file space to the system. It may drop
  /// the lock meanwhile.
  void release_cached(Lock& lock);
  /// Takes the lock itself.
  void forget(Block& block) noexcept;
  /// Frees those that die with these references, so that they need not each take the lock then.
  void forget_unshared(std::span<const BlockPtr> blocks) noexcept;

  /// Lets tiers whose system has lately refused them a slab ask again, and says if there were any.
  /// A request does so once before it is given up.
  bool forget_refusals();
  /// The error for a request that got `Room::none`. It also lets a disk that was full be retried.
  [[nodiscard]] std::exception_ptr out_of_memory(std::string_view what, std::size_t size_bytes,
                                                 TierId tier);

  [[nodiscard]] Counters counters() const;
  void reset_counters();

  // Host access. `offset` counts bytes from the block's start, and the callbacks run on several
  // threads at once. Both calls take the lock as held, and drop it while they work.
  using Reader = std::function<void(std::size_t offset, std::span<const std::byte>)>;
  using Writer = std::function<void(std::size_t offset, std::span<std::byte>)>;

  /// Shows bytes of an issued block from its nearest copy. It moves nothing and needs no room.
  void read(Lock& lock, Block& block, std::size_t offset, std::size_t size_bytes,
            const Reader& reader);
  /// A new block that has its home, and what gives its bytes.
  struct Filling {
    Block* block;
    const Writer* writer;
  };
  /// Fills `range` and makes it the first copy of the first block. Those of the others that are not
  /// issued and find free room at home are filled at the same time, to keep their links busy too.
  void write(Lock& lock, std::span<const Filling> fillings, TierId tier, device::Reservation range);

 private:
  struct TimedFlow {
    std::uint64_t bytes = 0;
    device::Nanoseconds time{0};
  };
  struct Traffic {
    std::uint64_t tasks = 0, bytes_written = 0, evictions = 0, bytes_evicted_to_peers = 0;
    TimedFlow in, out, from_peers;

    [[nodiscard]] TierCounters snapshot() const;
    void reset();
  };
  struct Tier {
    Tier(device::MemorySource& source, std::size_t budget) : allocator(source, budget) {}

    device::SlabAllocator allocator;
    std::vector<Block*> blocks;
    std::size_t cursor = 0;         ///< Where the next search for victims starts.
    std::size_t leaving_bytes = 0;  ///< To be freed when saves end.
    std::ptrdiff_t expected = 0;
    Traffic traffic;
    bool resizing = false;
    std::exception_ptr resizing_error;
    /// The last request that the source had no slab for, and when to ask it for as much again.
    std::size_t refused_bytes = 0;
    std::chrono::steady_clock::time_point refused_until;
  };
  /// A NUMA node of the host that is nearest to some of the devices.
  struct Node {
    Node(device::MemorySource& its_memory, std::size_t buffers)
        : memory(&its_memory), staging(its_memory, buffers) {}

    device::MemorySource* memory;
    Staging staging;
  };
  class Victims;

  [[nodiscard]] device::Nanoseconds* timer(TimedFlow& flow) const {
    return timed_ ? &flow.time : nullptr;
  }
  /// It needs no lock.
  [[nodiscard]] Staging& staging_of(TierId device) {
    return nodes_.at(devices_[device]->properties().host_node).staging;
  }
  [[nodiscard]] static Copy* nearest_copy(Block& block);
  /// The copy that reaches a device soonest, or null.
  [[nodiscard]] Copy* source_for(Block& block, TierId device) const;
  /// Whether the copy in `tier` can go without a trace. So can a replica that no task needs.
  [[nodiscard]] static bool has_other_copy(const Block& block, TierId tier);
  /// `why` must last.
  void replicate(std::string_view why, Block& block, TierId from, TierId to,
                 device::Reservation range);
  void drop_copies(Block& block);
  void drop(Block& block, TierId tier) { free(tier, detach(block, tier)); }

  // slabs.cpp
  /// From what the tier has free, or can take from the system: from `preferred`, if that is set and
  /// it can.
  Room take_free(TierId tier, std::size_t size_bytes, device::Reservation& range,
                 device::MemorySource* preferred = nullptr);
  void trim_slabs(Lock& lock);
  void start_resize(TierId tier, device::SlabChange change, std::size_t wanted_bytes);

  // eviction.cpp
  /// Whether the copy in `tier` must be written elsewhere before it goes.
  [[nodiscard]] static bool is_dirty(Block& block, TierId tier);
  Room make_room(TierId tier, std::size_t size_bytes, device::Reservation& range);
  Room evict(Block& block, TierId tier);
  Room compact(TierId device, std::size_t size_bytes, device::Reservation& range);
  /// Which peers may take a block.
  enum class Peers : std::uint8_t { linked_and_idle, any };
  Room copy_to_peer(Block& block, TierId from, Peers peers);
  Room copy_down(Block& block, TierId from, bool leaving);
  void write_ahead(TierId tier, Victims& victims);

  // stores.cpp
  /// Takes a block's chunks in order, on a store's thread.
  using ChunkWriter = std::function<void(std::size_t chunk, std::span<const std::byte>)>;
  struct Save {
    std::string_view name;
    std::function<bool()> begin;  ///< False gives up.
    ChunkWriter write;
    std::function<void(Block&, bool whole, const std::exception_ptr&)> end;  ///< Under the lock.
  };

  [[nodiscard]] bool may_borrow(std::size_t size_bytes) const;
  [[nodiscard]] bool store_has_room(std::size_t size_bytes) const;
  [[nodiscard]] static bool is_redundant_in_store(Block& block);
  /// Drops a redundant block from one kind of store. False if there is none.
  bool drop_a_twin(bool from_disk);
  std::optional<SpillFile::Record> reserve_disk(std::size_t size_bytes);
  void note_twin(Block& block);
  void drop_from_store(Block& block);
  [[nodiscard]] std::optional<Save> plan_save(std::size_t size_bytes);
  [[nodiscard]] Save save_to_lender(std::size_t size_bytes);
  bool start_save(Block& block, TierId from, bool leaving);
  void start_load(Block& block, TierId device, device::Reservation range);
  void run_on_store_thread(std::function<void()> work,
                           std::function<void(std::exception_ptr)> finish);
  /// An activity. `work` runs without the lock, and `finish` under it.
  void run_on(device::Worker& thread, std::function<void()> work,
              std::function<void(std::exception_ptr)> finish);

  device::ProcessMark process_;
  // Threads spin on these two, which must not slow the use of anything else.
  alignas(cache_line_bytes) device::HeapReserve::Mutex mutex_;
  alignas(cache_line_bytes) std::atomic<std::uint64_t> announcements_{0};
  std::condition_variable progressed_;
  bool has_spinner_ = false;
  std::function<void()> on_progress_, before_eviction_;
  std::vector<device::DeviceContext*> devices_;
  std::deque<Tier> tiers_;
  std::unique_ptr<Policy> policy_;
  bool timed_;
  device::PeerCopier* copier_;
  std::mutex copier_mutex_;
  device::Distances distances_;
  std::uint64_t now_ = 1;
  std::uint64_t loop_length_ = 0;
  int activities_ = 0;
  bool has_moved_homes_ = false;
  std::map<int, Node> nodes_;
  tbb::task_arena upload_threads_;

  SpillFile file_;
  FarMemory* far_ = nullptr;
  std::size_t borrowed_bytes_ = 0;
  bool lending_failed_ = false;
  std::unordered_set<Block*> twins_;  ///< Loaded or saved ahead, so perhaps held twice.
  Traffic disk_traffic_;
  device::AllocatorStats disk_allocations_;
  std::string disk_failure_;  ///< Why the last write failed; no more are tried while it is set.
  std::size_t store_jobs_ = 0;
  std::deque<device::Worker> store_threads_;
  std::deque<device::Worker> slab_threads_;  ///< One for each tier, or none.
};

}  // namespace spillway::scheduler
