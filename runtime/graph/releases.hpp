// Plans depend on which values the program holds, and so ranks must let go of them together.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

/// The values of a runtime that a garbage collector may drop on each rank at a different time.
class Releases {
 public:
  /// Whatever counts a node's holders calls this first, on every rank. It destroys the values that
  /// all ranks have dropped. Unless there are such values at all, the ranks do not meet.
  static void catch_up(Engine& engine);

  /// A share in `value`, which holds `matrix`. The ranks make these calls in the same order.
  [[nodiscard]] static std::shared_ptr<void> share(const Handle& matrix,
                                                   std::shared_ptr<void> value);

 private:
  std::atomic<std::uint64_t> shared_{0};
  std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<void>> dropped_;
};

}  // namespace spillway::runtime
