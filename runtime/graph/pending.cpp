#include "runtime/graph/pending.hpp"

#include <algorithm>
#include <utility>

#include "runtime/core/engine.hpp"
#include "runtime/graph/iteration.hpp"

namespace spillway::runtime {

PendingNodes* PendingNodes::around(const Node& node) {
  if (Iteration* iteration = Iteration::current()) return &iteration->pending();
  return node.local() ? nullptr : &node.engine()->extensions().get<PendingNodes>();
}

void PendingNodes::add(const std::shared_ptr<Node>& node) {
  const std::lock_guard lock(mutex_);
  List& list = own();
  if (list.entries.size() >= list.tidy_at) {
    std::erase_if(list.entries, [](const Entry& entry) { return entry.node.expired(); });
    list.tidy_at = 2 * list.entries.size() + 64;
  }
  list.entries.push_back({node, list.reviews});
}

std::vector<Handle> PendingNodes::all() {
  std::vector<Handle> pending;
  const std::lock_guard lock(mutex_);
  std::erase_if(own().entries, [&](const Entry& entry) {
    std::shared_ptr<Node> node = entry.node.lock();
    if (!node || node->depth() == 0) return true;
    pending.push_back({std::move(node)});
    return false;
  });
  return pending;
}

void PendingNodes::note_settled(const Node& node) {
  constexpr std::size_t negligible_bytes = 256;  // Less than its node takes on the host.
  if (node.size_bytes() <= negligible_bytes) return;
  const std::lock_guard lock(mutex_);
  List& list = own();
  list.settled_bytes += node.size_bytes();
  if (list.settled_bytes < node.engine()->settings().block_bytes) return;
  list.settled_bytes = 0;
  if (!list.entries.empty() && !std::exchange(list.is_due, true)) ++due_lists_;
}

bool PendingNodes::is_due() {
  if (due_lists_.load(std::memory_order_relaxed) == 0) return false;
  const std::lock_guard lock(mutex_);
  return own().is_due;
}

std::vector<Handle> PendingNodes::due_for_review() {
  std::vector<Handle> due;
  const std::lock_guard lock(mutex_);
  List& list = own();
  if (!std::exchange(list.is_due, false)) return due;
  --due_lists_;
  ++list.reviews;
  for (std::uint64_t age = std::bit_floor(list.reviews); age > 0; age /= 2) {
    for (const Entry& entry :
         std::ranges::equal_range(list.entries, list.reviews - age, {}, &Entry::review)) {
      std::shared_ptr<Node> node = entry.node.lock();
      if (node && node->depth() > 0) due.push_back({std::move(node)});
    }
  }
  return due;
}

}  // namespace spillway::runtime
