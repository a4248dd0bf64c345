#include "threads.hpp"

#include <sched.h>

#include <future>
#include <vector>

namespace bench {

int usable_threads() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

spillway::Range share_of(spillway::Range whole, int part, int parts) {
  const spillway::Index size = whole.end - whole.begin;
  return {whole.begin + size * part / parts, whole.begin + size * (part + 1) / parts};
}

void for_each_share(spillway::Range whole, int threads,
                    const std::function<void(int, spillway::Range)>& visit) {
  std::vector<std::future<void>> workers(threads);
  for (int thread = 0; thread < threads; ++thread) {
    workers[thread] = std::async(std::launch::async,
                                 [&, thread] { visit(thread, share_of(whole, thread, threads)); });
  }
  for (auto& worker : workers) worker.get();
}

}  // namespace bench
