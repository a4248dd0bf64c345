#include "runtime/graph/iteration.hpp"

#include <atomic>
#include <utility>

namespace spillway::runtime {
namespace {

std::atomic<std::uint64_t> iterations{0};
thread_local Iteration* running = nullptr;

}  // namespace

Iteration::Iteration(device::ThreadId caller, const std::shared_ptr<Engine>& engine)
    : id_(++iterations),
      caller_(caller),
      engine_(std::make_shared<std::shared_ptr<Engine>>(engine), engine.get()) {
  running = this;
}

Iteration::Iteration(std::uint64_t id) : id_(id) { running = this; }

Iteration::~Iteration() { running = nullptr; }

std::uint64_t Iteration::current_id() { return running == nullptr ? 0 : running->id_; }

Iteration* Iteration::current() { return running; }

std::shared_ptr<Engine> Iteration::share(const std::shared_ptr<Engine>& engine) {
  return running != nullptr && running->engine_ == engine ? running->engine_ : engine;
}

Node::State Iteration::state_of(const std::shared_ptr<Node>& node) {
  if (running != nullptr) {
    const auto own = running->results_.find(node.get());
    if (own != running->results_.end()) return {.blocks = own->second.blocks};
  }
  return node->state();
}

void Iteration::settle(const std::shared_ptr<Node>& node, Node::State state) {
  if (!node->frozen()) {
    const bool was_pending = node->depth() > 0;
    node->settle(std::move(state));
    PendingNodes* pending = was_pending ? PendingNodes::around(*node) : nullptr;
    if (pending != nullptr) pending->note_settled(*node);
  } else if (state.is_final()) {
    running->results_.try_emplace(node.get(), Result{node, std::move(state.blocks)});
  }
}

}  // namespace spillway::runtime
