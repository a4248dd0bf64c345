// Host threads for the benchmark's own work. They must not call the runtime.
#pragma once

#include <functional>
#include <spillway/range.hpp>

namespace bench {

/// The hardware threads that this process may run on.
[[nodiscard]] int usable_threads();

/// Share `part` of a range that is cut into `parts` even ones.
[[nodiscard]] spillway::Range share_of(spillway::Range whole, int part, int parts);

/// Calls `visit(thread, share)` on each of `threads` threads, with even shares of a range.
void for_each_share(spillway::Range whole, int threads,
                    const std::function<void(int, spillway::Range)>& visit);

}  // namespace bench
