#include "device/process_exit.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <ranges>
#include <utility>
#include <vector>

#include "device/fork.hpp"
#include "device/heap_reserve.hpp"

namespace spillway::device {
namespace {

/// A forked child has its own, since it lacks the threads that its parent's hooks would wait for.
struct Registry {
  std::mutex mutex;
  std::vector<const ExitHook*> hooks;
};

std::atomic<bool> exiting{false};
std::atomic<bool> fails_at_once{false};
/// Tells whether this process has a registry. Making one at exit could find the heap full.
std::atomic<int> latest_hook_depth{-1};

Registry& registry() { return process_wide<Registry>(); }

void begin_exit() {
  if (fails_at_once) std::_Exit(1);
  if (!exiting && latest_hook_depth == fork_depth) {
    const HeapReserve::Access reserve;
    const std::lock_guard lock(registry().mutex);
    for (const ExitHook* hook : registry().hooks | std::views::reverse) hook->run();
  }
  exiting = true;
}

/// `exit` destroys its caller's thread-local objects first. An exit handler alone would run after
/// those of libraries that started later, as cuBLAS does on its first use.
bool watch_main_thread() noexcept {
  struct Sentinel {
    Sentinel() = default;
    Sentinel(const Sentinel&) = delete;
    Sentinel& operator=(const Sentinel&) = delete;
    ~Sentinel() { begin_exit(); }
  };
  if (gettid() != getpid()) return false;
  static thread_local const Sentinel sentinel;
  return true;
}

[[maybe_unused]] const bool watching_since_load = watch_main_thread();

}  // namespace

bool process_is_exiting() noexcept { return exiting; }

void fail_at_once_on_exit() noexcept { fails_at_once = true; }

ExitHook::ExitHook(std::function<void()> before_exit) : before_exit_(std::move(before_exit)) {
  watch_main_thread();
  [[maybe_unused]] static const int for_other_threads = std::atexit(begin_exit);
  const std::lock_guard lock(registry().mutex);
  registry().hooks.push_back(this);
  latest_hook_depth = fork_depth.load();
}

ExitHook::~ExitHook() {
  const std::lock_guard lock(registry().mutex);
  std::erase(registry().hooks, this);
}

}  // namespace spillway::device
