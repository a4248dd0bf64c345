#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <spillway/options.hpp>

#include "device/context_pool.hpp"
#include "device/fork.hpp"
#include "device/heap_reserve.hpp"
#include "device/process_exit.hpp"
#include "kernels/library.hpp"
#include "runtime/core/extensions.hpp"
#include "runtime/core/settings.hpp"
#include "runtime/core/startup.hpp"
#include "runtime/core/types.hpp"
#include "scheduler/ranks/cluster.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::detail {

/// A runtime's state. The `Runtime` and every matrix share it, by `make_process_owned`.
class Engine {
 public:
  /// The environment has already been applied to `options`.
  Engine(const Options& options, runtime::Startup& startup);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  [[nodiscard]] device::ProcessMark process() const { return process_; }
  [[nodiscard]] const device::ContextPool& pool() const { return pool_; }
  [[nodiscard]] const runtime::Settings& settings() const { return settings_; }
  /// Null unless a trace was asked for.
  [[nodiscard]] device::Timeline* timeline() const { return timeline_.get(); }
  [[nodiscard]] kernels::Library& kernels() { return *kernels_; }
  [[nodiscard]] scheduler::Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] runtime::Extensions& extensions() { return extensions_; }
  /// Of the values that have blocks. Those that share blocks are each counted.
  [[nodiscard]] std::atomic<std::size_t>& stored_bytes() { return stored_bytes_; }

  /// From now on, the devices' work goes to a timeline.
  void start_timeline();
  /// Is called once the queued work is done: as the process exits, and as the engine dies, with
  /// `is_last` set. It must not throw.
  using Farewell = std::function<void(bool is_last)>;
  void before_shutdown(Farewell farewell) { farewell_ = std::move(farewell); }

  /// Null within one process.
  [[nodiscard]] scheduler::Cluster* cluster() const { return cluster_.get(); }
  [[nodiscard]] int rank() const { return cluster_ ? cluster_->rank() : 0; }
  [[nodiscard]] int ranks() const { return cluster_ ? cluster_->size() : 1; }
  /// See `pose_as_rank`.
  [[nodiscard]] bool is_posing() const { return settings_.memory.skips_kernels; }
  /// @throws ArgumentError, which names `what`, if it is.
  void refuse_if_posing(std::string_view what) const;
  /// The devices that this thread's work is spread over: all ranks', unless it works alone.
  [[nodiscard]] Index site_count() const;
  [[nodiscard]] int owner_of(const scheduler::Block& block) const {
    return block.id == 0 ? rank() : block.owner;
  }
  [[nodiscard]] runtime::Blocks own_blocks(runtime::Blocks blocks) const;

  // What follows involves the other ranks, unless there are none or the thread works alone.

  /// The cluster, if it does. @throws as `Rounds::enter`, or the thread's `Refusal`.
  [[nodiscard]] scheduler::Cluster* together();
  /// As `Cluster::gather`.
  device::Messages gather(std::string_view doing, const std::function<void(device::Packer&)>& work);
  /// Runs `work`. If it throws on any rank, so does this on all.
  void on_every_rank(std::string_view doing, const std::function<void()>& work);
  /// The blocks of a new value, which `parfor` bodies on any rank may then read.
  [[nodiscard]] runtime::BlocksPtr publish(runtime::BlockTable blocks);

 private:
  void finish_work() noexcept;

  device::ProcessMark process_;
  device::HeapReserve reserve_;
  std::optional<device::HeapReserve::Access> for_shutdown_;
  std::unique_ptr<device::Timeline> timeline_;
  device::ContextPool pool_;
  runtime::Settings settings_;
  std::unique_ptr<kernels::Library> kernels_;
  std::unique_ptr<device::PeerCopier> copier_;
  scheduler::Scheduler scheduler_;
  std::unique_ptr<scheduler::Cluster> cluster_;
  runtime::Extensions extensions_;
  Farewell farewell_;
  device::ExitHook exit_hook_;
  /// Apart from all that threads only read.
  alignas(scheduler::cache_line_bytes) std::atomic<std::size_t> stored_bytes_{0};
};

}  // namespace spillway::detail
