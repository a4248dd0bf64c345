#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

/// The products, reductions and other costly nodes that are alive and still pending. Each thread
/// sees only its own: evaluating another's would make that one's bits depend on timing.
class PendingNodes {
 public:
  /// Those of the thread's iteration, or else of the node's runtime. Null for a node that other
  /// ranks do not know of, since all ranks must keep the same list.
  [[nodiscard]] static PendingNodes* around(const Node& node);

  void add(const std::shared_ptr<Node>& node);
  /// A `parfor` evaluates them on entry, so that its iterations do not each do so.
  [[nodiscard]] std::vector<Handle> all();

  /// Counts a value that has been settled. A pending node may come to be all that keeps it alive.
  void note_settled(const Node& node);
  /// Whether a block's worth has been settled since the last review.
  [[nodiscard]] bool is_due();
  /// If so, the nodes whose turn it is: each comes up after 1, 2, 4, ... reviews, so a long list
  /// costs little.
  [[nodiscard]] std::vector<Handle> due_for_review();

 private:
  struct Entry {
    std::weak_ptr<Node> node;
    std::uint64_t review;  ///< The last one before it was made.
  };
  struct List {
    std::vector<Entry> entries;
    std::size_t tidy_at = 0;
    std::size_t settled_bytes = 0;
    std::uint64_t reviews = 0;
    bool is_due = false;
  };

  [[nodiscard]] List& own() { return lists_[std::this_thread::get_id()]; }

  std::mutex mutex_;
  std::unordered_map<std::thread::id, List> lists_;
  std::atomic<int> due_lists_{0};
};

}  // namespace spillway::runtime
