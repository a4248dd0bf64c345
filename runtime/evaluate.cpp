#include "runtime/evaluate.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "runtime/graph/iteration.hpp"
#include "runtime/lowering/lowering.hpp"
#include "runtime/plan/plan.hpp"

namespace spillway::runtime {
namespace {

/// Bounds the recursion of every walk over a graph, and the memory of a loop that never reads. One
/// call of the API adds a few levels, and rounds are counted in 64 bits.
constexpr int max_depth = 48;
constexpr std::size_t cut_search_depth = 12;

void run(Engine& engine, Plan& plan) {
  assign_levels(plan, engine.settings());
  choose_kept_terms(plan, engine.settings());
  Lowering(engine, plan).run();
}

/// The top of the deepest chain of pending nodes, as far as this thread may change them.
std::vector<std::shared_ptr<Node>> deepest_chain(std::shared_ptr<Node> node) {
  std::vector<std::shared_ptr<Node>> chain;
  while (chain.size() < cut_search_depth && !node->frozen()) {
    const auto expression = node->state().expression;
    if (!expression || expression->inputs.empty()) break;
    chain.push_back(std::move(node));
    node = std::ranges::max_element(expression->inputs, {}, [](const Handle& input) {
             return input.node->depth();
           })->node;
  }
  return chain;
}

}  // namespace

void evaluate(std::span<const Handle* const> matrices) {
  if (std::ranges::all_of(matrices, [](const Handle* m) { return m->node->depth() == 0; })) return;
  Plan plan = capture(matrices);
  for (const TermId root : plan.roots) plan.terms[root].is_root = true;
  run(*matrices.front()->node->engine(), plan);
}

BlocksPtr blocks_of(const Handle& matrix) {
  evaluate(std::array{&matrix});
  return Iteration::state_of(matrix.node).blocks;
}

void evaluate_before_loop(Engine& engine) {
  std::vector<Handle> pending = engine.pending().of_this_thread();
  std::vector<const Handle*> handles(pending.size());
  std::ranges::transform(pending, handles.begin(), [](const Handle& handle) { return &handle; });
  Plan plan = capture(handles);
  pending.clear();
  mark_exposed_roots(plan);
  run(engine, plan);
}

Handle bounded(Handle result) {
  while (result.node->depth() > max_depth && !result.node->frozen()) {
    std::vector<std::shared_ptr<Node>> chain = deepest_chain(result.node);
    // Depths are upper bounds, and may date from before something below was stored.
    for (const auto& node : chain | std::views::reverse) node->refresh_depth();
    if (result.node->depth() <= max_depth) break;
    // The smallest is most likely a loop's state, rather than a large value between its steps.
    const Handle cut{*std::ranges::min_element(chain, {}, &Node::size_bytes)};
    chain.clear();  // These references would pass for the program's own.
    evaluate(std::array{&cut});
  }
  return result;
}

}  // namespace spillway::runtime
