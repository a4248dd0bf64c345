// The one way to TBB's threads.
#pragma once

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include "device/heap_reserve.hpp"

namespace spillway::device {

/// Starts TBB's threads, once. They start each other when work comes, and one that fails to do so
/// ends the process. @throws OutOfMemory if there is no room for their stacks.
void start_thread_pool();

/// Whether this is a forked child of the process that started them. It then has none, and their
/// locks may be held for good, so the functions here do all work on the caller's thread.
[[nodiscard]] bool lost_thread_pool();

/// Calls `body(begin, end)` on parts of [first, last), which are halved while longer than `grain`.
template <class Integer, class Body>
void parallel_ranges(Integer first, Integer last, std::size_t grain, const Body& body) {
  if (first >= last) return;
  const tbb::blocked_range<Integer> all(first, last, grain);
  if (!all.is_divisible() || lost_thread_pool()) return body(first, last);
  tbb::parallel_for(all, [&, granted = HeapReserve::Access::granted()](const auto& some) {
    const HeapReserve::Access as_the_caller(granted);
    body(some.begin(), some.end());
  });
}

/// Calls `body(i)` for each i in [first, last). A single one stays on this thread.
template <class Integer, class Body>
void parallel_for(Integer first, Integer last, const Body& body) {
  parallel_ranges(first, last, 1, [&](Integer begin, Integer end) {
    for (Integer i = begin; i < end; ++i) body(i);
  });
}

/// Runs `work`, and keeps this thread from taking up unrelated tasks while it waits there.
template <class Work>
void isolated(const Work& work) {
  lost_thread_pool() ? work() : tbb::this_task_arena::isolate(work);
}

/// Runs `work` with the threads of an arena.
template <class Work>
void within(tbb::task_arena& arena, const Work& work) {
  lost_thread_pool() ? work() : arena.execute(work);
}

}  // namespace spillway::device
