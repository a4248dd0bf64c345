#include "runtime/graph/pending.hpp"

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

void PendingNodes::add(const std::shared_ptr<Node>& node) {
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= sweep_at_) {
    std::erase_if(entries_, [](const Entry& entry) { return entry.node.expired(); });
    sweep_at_ = 2 * entries_.size() + 64;
  }
  entries_.push_back({node, std::this_thread::get_id()});
}

std::vector<Handle> PendingNodes::of_this_thread() {
  std::vector<Handle> pending;
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) {
    if (entry.maker != std::this_thread::get_id()) return false;
    std::shared_ptr<Node> node = entry.node.lock();
    if (!node || node->depth() == 0) return true;
    pending.push_back({std::move(node)});
    return false;
  });
  return pending;
}

}  // namespace spillway::runtime
