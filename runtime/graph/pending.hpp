#pragma once

#include <memory>
#include <mutex>
#include <spillway/detail/untyped.hpp>
#include <thread>
#include <vector>

namespace spillway::runtime {

/// The products, reductions and other costly nodes that are alive and not yet stored. A `parfor`
/// evaluates them on entry, so that its iterations do not each do so. Thread-safe.
class PendingNodes {
 public:
  void add(const std::shared_ptr<detail::Node>& node);

  /// Those that this thread made. Evaluating another's would make its bits depend on timing.
  [[nodiscard]] std::vector<detail::Handle> of_this_thread();

 private:
  struct Entry {
    std::weak_ptr<detail::Node> node;
    std::thread::id maker;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::size_t sweep_at_ = 0;
};

}  // namespace spillway::runtime
