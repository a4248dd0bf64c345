#include "runtime/graph/iteration.hpp"

#include <atomic>
#include <utility>

namespace spillway::runtime {
namespace {

std::atomic<std::uint64_t> iterations{0};
thread_local Iteration* current = nullptr;

}  // namespace

Iteration::Iteration() : id_(++iterations) { current = this; }

Iteration::~Iteration() { current = nullptr; }

std::uint64_t Iteration::current_id() { return current == nullptr ? 0 : current->id_; }

Node::State Iteration::state_of(const std::shared_ptr<Node>& node) {
  if (current != nullptr) {
    const auto own = current->results_.find(node.get());
    if (own != current->results_.end()) return {nullptr, own->second.blocks};
  }
  return node->state();
}

void Iteration::store(const std::shared_ptr<Node>& node, BlocksPtr blocks) {
  if (node->frozen()) {
    current->results_.try_emplace(node.get(), Result{node, std::move(blocks)});
  } else {
    node->store(std::move(blocks));
  }
}

}  // namespace spillway::runtime
