#include "runtime/graph/node.hpp"

#include <algorithm>
#include <utility>

#include "runtime/core/engine.hpp"
#include "runtime/graph/iteration.hpp"

namespace spillway::detail {

Node::Node(std::shared_ptr<Engine> engine, ElementType type, runtime::Layout layout, State state,
           std::shared_ptr<const runtime::SparseLayout> sparse_layout)
    : engine_(std::move(engine)),
      type_(type),
      layout_(layout),
      size_bytes_(layout.cells() * kernels::size_of(type)),
      iteration_(runtime::Iteration::current_id()),
      state_(std::move(state)) {
  if (sparse_layout) {
    sparse_ = std::make_unique<Sparse>();
    sparse_->layout = std::move(sparse_layout);
    size_bytes_ = 0;
    for (const auto& block : *state_.blocks) size_bytes_ += block->size_bytes;
  }
  const auto is_local = [](const Handle& input) { return input.node->local(); };
  local_ = engine_->cluster() != nullptr &&
           (iteration_ != 0 ||
            (state_.expression && std::ranges::any_of(state_.expression->inputs, is_local)));
  count_as_foreign_user(state_, 1);
  refresh_bounds();
}

Node::~Node() { count_as_foreign_user(state_, -1); }

void Node::count_as_foreign_user(const State& state, int change) const {
  if (!state.expression || (iteration_ == 0 && !local_)) return;
  for (const Handle& input : state.expression->inputs) {
    if (input.node->iteration_ == 0 && !input.node->local_) input.node->foreign_users_ += change;
  }
}

bool Node::frozen() const {
  const std::uint64_t current = runtime::Iteration::current_id();
  if (current == runtime::Iteration::aside_id) return !local_;
  return current != 0 && current != iteration_;
}

Node::State Node::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

void Node::store(runtime::BlocksPtr blocks) {
  State old{nullptr, std::move(blocks)};  // Released after the lock.
  const std::lock_guard lock(mutex_);
  if (state_.blocks) return;
  std::swap(state_, old);
  count_as_foreign_user(old, -1);
  depth_ = 0;
  retained_bytes_ = size_bytes();
}

void Node::refresh_bounds() {
  const std::lock_guard lock(mutex_);
  if (!state_.expression) {
    retained_bytes_ = size_bytes();
    return;
  }
  constexpr std::size_t ceiling = std::size_t{1} << 62U;  // Shared inputs are counted many times.
  int deepest = 0;
  std::size_t retained = 0;
  for (const Handle& input : state_.expression->inputs) {
    deepest = std::max(deepest, input.node->depth());
    if (!input.node->frozen())
      retained = std::min(retained + input.node->retained_bytes(), ceiling);
  }
  depth_.store(deepest + 1, std::memory_order_relaxed);
  retained_bytes_.store(retained, std::memory_order_relaxed);
}

}  // namespace spillway::detail
