#include "runtime/lowering/bounds.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "runtime/core/engine.hpp"
#include "runtime/graph/build.hpp"
#include "runtime/graph/releases.hpp"
#include "runtime/lowering/evaluate.hpp"

namespace spillway::runtime {
namespace {

/// Bounds the recursion of every walk over a graph, and the memory of a loop that never reads.
constexpr int max_depth = 48;
constexpr std::size_t cut_search_depth = 12;

/// Null once it is settled.
std::shared_ptr<const Expression> pending_expression(const Node& node) {
  Node::State state = node.state();
  return state.is_settled() ? nullptr : std::move(state.expression);
}

/// The top of the deepest chain of pending nodes, as far as this thread may change them.
std::vector<std::shared_ptr<Node>> deepest_chain(std::shared_ptr<Node> node) {
  std::vector<std::shared_ptr<Node>> chain;
  while (chain.size() < cut_search_depth && !node->frozen()) {
    const auto expression = pending_expression(*node);
    if (!expression || expression->inputs.empty()) break;
    chain.push_back(std::move(node));
    node = std::ranges::max_element(expression->inputs, {}, [](const Handle& input) {
             return input.node->depth();
           })->node;
  }
  return chain;
}

/// The smallest node is most likely a loop's state, rather than a large value between its steps.
/// So is one that `set` has made, which a stencil's slices are only a little smaller than.
std::size_t price_of_cut(const std::shared_ptr<Node>& node) {
  const auto expression = pending_expression(*node);
  return node->size_bytes() / (expression && expression->op->updates() ? 2 : 1);
}

void bound_depth(const Handle& result) {
  while (result.node->depth() > max_depth && !result.node->frozen()) {
    std::vector<std::shared_ptr<Node>> chain = deepest_chain(result.node);
    // Depths are upper bounds, and may date from before something below was settled.
    bool was_stale = false;
    for (const auto& node : chain | std::views::reverse) {
      const int before = node->depth();
      node->refresh_bounds();
      was_stale = was_stale || node->depth() < before;
    }
    if (was_stale) continue;  // So may another chain be.
    const Handle cut{*std::ranges::min_element(chain, {}, price_of_cut)};
    chain.clear();  // These references would pass for the program's own.
    settle({&cut, 1});
  }
}

/// What would die if some pending nodes were settled: all that nothing else refers to.
class Retention {
 public:
  explicit Retention(std::span<const Handle> owners) {
    std::unordered_map<const Node*, long> references;
    for (const Handle& owner : owners) add(*owner.node);
    while (!unvisited_.empty()) {
      const auto& expression = dying_.at(unvisited_.back());
      unvisited_.pop_back();
      if (!expression) continue;
      for (const Handle& input : expression->inputs) {
        if (input.node->frozen() || input.node->retained_bytes() == 0) continue;
        if (++references[input.node.get()] >= Node::holders(input.node)) add(*input.node);
      }
    }
  }

  /// Of the settled values.
  [[nodiscard]] std::size_t total_bytes() const { return total_bytes_; }

  /// At least those of them that a node reaches.
  [[nodiscard]] std::size_t bytes_below(const Node& node) {
    const auto entry = dying_.find(&node);
    if (entry == dying_.end()) return 0;
    if (!entry->second) return node.size_bytes();
    if (const auto known = below_.find(&node); known != below_.end()) return known->second;
    std::size_t total = 0;
    for (const Handle& input : entry->second->inputs) total += bytes_below(*input.node);
    return below_[&node] = std::min(total, total_bytes_);
  }

 private:
  void add(const Node& node) {
    const auto [entry, is_new] = dying_.try_emplace(&node, pending_expression(node));
    if (!is_new) return;
    unvisited_.push_back(&node);
    if (!entry->second) total_bytes_ += node.size_bytes();
  }

  std::unordered_map<const Node*, std::shared_ptr<const Expression>> dying_;
  std::vector<const Node*> unvisited_;
  std::unordered_map<const Node*, std::size_t> below_;
  std::size_t total_bytes_ = 0;
};

/// Settles a value that keeps far more memory alive than it would take, as the total does in
/// `for (...) total += sum(load_batch())`.
void shed_inputs(const Handle& value) {
  const Node& node = *value.node;
  const std::size_t allowance = 4 * node.engine()->settings().block_bytes;
  const auto is_excessive = [&](std::size_t bytes) {
    return bytes > allowance && (bytes - allowance) / 3 > node.size_bytes();
  };
  if (!is_excessive(node.retained_bytes()) || node.frozen()) return;
  Releases::catch_up(*node.engine());
  if (is_excessive(Retention({&value, 1}).total_bytes())) settle({&value, 1});
}

/// The same for values that the program has put aside, as in `losses.push_back(mean(r * r))`. Each
/// may keep little alive, but there may be any number of them.
void shed_waiting(PendingNodes& pending, Engine& engine) {
  if (!pending.is_due()) return;
  Releases::catch_up(engine);
  std::vector<Handle> due = pending.due_for_review();
  std::erase_if(due, [&](const Handle& its) { return its.node->engine().get() != &engine; });
  if (due.empty()) return;
  std::vector<Handle> heavy;
  {
    Retention retention(due);
    for (const Handle& its : due) {
      if (retention.bytes_below(*its.node) / 4 > its.node->size_bytes()) heavy.push_back(its);
    }
  }
  due.clear();  // These references would pass for the program's own.
  settle(heavy);
}

}  // namespace

void keep_bounded(const Handle& result) {
  if (result.node->sparse() != nullptr) return keep_bounded(numbers_of(result));
  Engine& engine = *result.node->engine();
  bound_depth(result);
  if (result.node->retained_bytes() > engine.settings().block_bytes) {
    // A loop's state is an input here, since the program holds it until the step is over.
    if (const auto expression = pending_expression(*result.node)) {
      for (const Handle& input : expression->inputs) shed_inputs(input);
    }
    shed_inputs(result);
  }
  if (PendingNodes* pending = PendingNodes::around(*result.node)) shed_waiting(*pending, engine);
}

}  // namespace spillway::runtime
