#include "device/process_exit.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <ranges>
#include <utility>
#include <vector>

namespace spillway::device {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<const ExitHook*> hooks;
  pid_t process = getpid();
};

std::atomic<bool> exiting{false};

Registry& registry() {
  static auto* const instance = new Registry;  // Never destroyed: hooks die in static destructors.
  return *instance;
}

void begin_exit() {
  // A forked child has the hooks but not the threads that they would wait for.
  if (!exiting && registry().process == getpid()) {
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

ExitHook::ExitHook(std::function<void()> before_exit) : before_exit_(std::move(before_exit)) {
  watch_main_thread();
  [[maybe_unused]] static const int for_other_threads = std::atexit(begin_exit);
  const std::lock_guard lock(registry().mutex);
  registry().hooks.push_back(this);
}

ExitHook::~ExitHook() {
  const std::lock_guard lock(registry().mutex);
  std::erase(registry().hooks, this);
}

}  // namespace spillway::device
