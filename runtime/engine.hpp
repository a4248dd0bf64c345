#pragma once

#include <memory>
#include <spillway/options.hpp>

#include "device/context_pool.hpp"
#include "device/process_exit.hpp"
#include "kernels/library.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/settings.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::detail {

/// A runtime's state. The `Runtime` and every matrix share it.
class Engine {
 public:
  /// The environment has already been applied to `options`.
  explicit Engine(const Options& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  [[nodiscard]] const device::ContextPool& pool() const { return pool_; }
  [[nodiscard]] const runtime::Settings& settings() const { return settings_; }
  [[nodiscard]] kernels::Library& kernels() { return *kernels_; }
  [[nodiscard]] scheduler::Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] runtime::PendingNodes& pending() { return pending_; }

 private:
  void finish_work() noexcept;

  device::ContextPool pool_;
  runtime::Settings settings_;
  std::unique_ptr<kernels::Library> kernels_;
  scheduler::Scheduler scheduler_;
  runtime::PendingNodes pending_;
  device::ExitHook exit_hook_;
};

}  // namespace spillway::detail
