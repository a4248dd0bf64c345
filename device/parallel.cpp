#include "device/parallel.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/global_control.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <spillway/errors.hpp>
#include <stdexcept>
#include <thread>
#include <utility>

#include "device/fork.hpp"
#include "device/forked_exit.hpp"
#include "device/host.hpp"
#include "device/sizes.hpp"

namespace spillway::device {
namespace {

constexpr int pool_not_started = -1;
std::atomic<int> fork_depth_of_pool{pool_not_started};

thread_local tbb::task_arena* held_over_fork = nullptr;

/// At exit, the last user of TBB's pool detaches its threads. A forked child has none, and may have
/// unmapped their stacks. So it inherits one more user, which never leaves.
void hold_pool_over_fork() {
  if (lost_thread_pool()) return;
  const HeapReserve::Access reserve;
  held_over_fork = new tbb::task_arena(1);
  held_over_fork->initialize();
}

void release_pool_after_fork() { delete std::exchange(held_over_fork, nullptr); }

}  // namespace

void start_thread_pool() {
  using namespace std::chrono_literals;
  using Control = tbb::global_control;
  if (fork_depth_of_pool != pool_not_started) return;
  const std::size_t threads = std::min<std::size_t>(
      host_thread_count(), Control::active_value(Control::max_allowed_parallelism));
  constexpr std::size_t bookkeeping_bytes = 16 * mib;
  const std::size_t needed_bytes =
      (threads - 1) * Control::active_value(Control::thread_stack_size) + bookkeeping_bytes;
  if (address_room_bytes() < needed_bytes)
    throw no_address_space_for("TBB's threads", needed_bytes);
  if (fork_depth_of_pool.exchange(fork_depth) != pool_not_started) return;
  keep_children_from_unloading_libraries();
  pthread_atfork(hold_pool_over_fork, release_pool_after_fork, [] { held_over_fork = nullptr; });

  // Each task holds its thread until all have one. Threads that are busy elsewhere never come.
  std::atomic<std::size_t> arrived{0};
  const auto deadline = std::chrono::steady_clock::now() + 100ms;
  const auto attend = [&](std::size_t /*task*/) {
    ++arrived;
    while (arrived < threads && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
  };
  try {
    isolated(
        [&] { tbb::parallel_for(std::size_t{0}, threads, attend, tbb::simple_partitioner()); });
  } catch (const std::runtime_error& error) {  // The room may have gone since it was checked.
    throw OutOfMemory{
        fmt::format("cannot start TBB's threads: {}. Raise ulimit -v or ulimit -u", error.what())};
  }
}

bool lost_thread_pool() {
  const int depth = fork_depth_of_pool;
  return depth != pool_not_started && depth != fork_depth;
}

}  // namespace spillway::device
