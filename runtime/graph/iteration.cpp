#include "runtime/graph/iteration.hpp"

#include <atomic>
#include <utility>

namespace spillway::runtime {
namespace {

std::atomic<std::uint64_t> iterations{0};
thread_local Iteration* running = nullptr;

}  // namespace

Iteration::Iteration(std::thread::id caller) : id_(++iterations), caller_(caller) {
  running = this;
}

Iteration::Iteration(std::uint64_t id) : id_(id) { running = this; }

Iteration::~Iteration() { running = nullptr; }

std::uint64_t Iteration::current_id() { return running == nullptr ? 0 : running->id_; }

Iteration* Iteration::current() { return running; }

Node::State Iteration::state_of(const std::shared_ptr<Node>& node) {
  if (running != nullptr) {
    const auto own = running->results_.find(node.get());
    if (own != running->results_.end()) return {nullptr, own->second.blocks};
  }
  return node->state();
}

void Iteration::store(const std::shared_ptr<Node>& node, BlocksPtr blocks) {
  if (node->frozen()) {
    running->results_.try_emplace(node.get(), Result{node, std::move(blocks)});
  } else {
    node->store(std::move(blocks));
  }
}

}  // namespace spillway::runtime
