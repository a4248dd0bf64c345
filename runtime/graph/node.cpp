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
      layout_(std::move(layout)),
      size_bytes_(layout_.cells() * kernels::size_of(type)),
      call_(scheduler::CallName::current()),
      label_(device::current_label()),
      iteration_(runtime::Iteration::current_id()),
      is_final_(state.is_final()),
      state_(std::move(state)) {
  if (sparse_layout) {
    sparse_ = std::make_unique<Sparse>();
    sparse_->layout = std::move(sparse_layout);
  }
  const auto is_local = [](const Handle& input) { return input.node->local(); };
  local_ = engine_->cluster() != nullptr &&
           (iteration_ != 0 ||
            (state_.expression && std::ranges::any_of(state_.expression->inputs, is_local)));
  account_for(state_, 1);
  refresh_bounds();
}

Node::~Node() { account_for(state_, -1); }

void Node::account_for(const State& state, int sign) const {
  if (state.blocks) engine_->stored_bytes() += sign * size_bytes_;
  if (!state.expression || (iteration_ == 0 && !local_)) return;
  for (const Handle& input : state.expression->inputs) {
    if (input.node->iteration_ == 0 && !input.node->local_) input.node->foreign_users_ += sign;
  }
}

bool Node::frozen() const {
  const std::uint64_t current = runtime::Iteration::current_id();
  if (current == runtime::Iteration::aside_id) return !local_;
  return current != 0 && current != iteration_;
}

Node::State Node::state() const {
  if (is_final()) return {.blocks = state_.blocks};  // It never changes again.
  const std::lock_guard lock(mutex_);
  return state_;
}

void Node::change_to(State& next) {
  account_for(next, 1);
  account_for(state_, -1);
  std::swap(state_, next);
  is_final_.store(state_.is_final(), std::memory_order_release);
}

void Node::settle(State next) {
  State old = std::move(next);  // Released after the lock.
  runtime::BlocksPtr unwanted;
  const std::lock_guard lock(mutex_);
  if (is_final() || (state_.is_settled() && !old.is_final())) return;
  if (state_.blocks) unwanted = std::exchange(old.blocks, state_.blocks);
  change_to(old);
  depth_ = 0;
  retained_bytes_ = size_bytes_;
}

void Node::give_up_blocks(std::shared_ptr<const runtime::Recipe> recipe) {
  State next{.recipe = std::move(recipe)};
  const std::lock_guard lock(mutex_);
  if (!state_.fallback) return;
  next.expression = state_.expression;
  change_to(next);
}

void Node::forget_inputs() {
  State none;
  const std::lock_guard lock(mutex_);
  if (!is_final()) change_to(none);
}

void Node::refresh_bounds() {
  const std::lock_guard lock(mutex_);
  if (state_.is_settled()) {
    retained_bytes_ = size_bytes_;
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
