#include "runtime/lowering/evaluate.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <unordered_map>

#include "runtime/graph/iteration.hpp"
#include "runtime/lowering/lowering.hpp"
#include "runtime/plan/plan.hpp"

namespace spillway::runtime {
namespace {

/// Bounds the recursion of every walk over a graph, and the memory of a loop that never reads. One
/// call of the API adds a few levels, and rounds are counted in 64 bits.
constexpr int max_depth = 48;
constexpr std::size_t cut_search_depth = 12;

/// Ranks that plan different things must find out, even where their tasks would look alike.
void mix_in(scheduler::Rounds& rounds, const Plan& plan) {
  const auto mix = [&](auto... parts) { (rounds.mix(static_cast<std::uint64_t>(parts)), ...); };
  for (const Term& term : plan.terms) {
    const auto& [kind, operation, reduction, axis, bits, row, col] = term.formula;
    mix(kind, operation, reduction, axis, bits, row, col);
    mix(term.type, term.rows(), term.cols(), term.keep);
    for (const Edge input : term.inputs) mix(input.term, input.transposed);
    for (const auto& [rect, overwrites] : term.places) {
      mix(rect.rows.begin, rect.rows.end, rect.cols.begin, rect.cols.end);
    }
    if (!term.blocks) continue;
    for (const scheduler::BlockPtr& block : *term.blocks) mix(block->id);
  }
}

void run(Engine& engine, Plan& plan) {
  scheduler::Cluster* cluster = engine.together();
  const device::HostActivity activity(engine.timeline(), {"plan"});
  assign_levels(plan, engine.settings());
  choose_kept_terms(plan, engine.settings());
  if (cluster != nullptr) mix_in(cluster->rounds(), plan);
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

/// The bytes that storing `node` would free: those of the stored values that only it refers to.
std::size_t bytes_held_only_by(const Node& node) {
  std::unordered_map<const Node*, long> references;
  std::vector<std::shared_ptr<const Expression>> expressions{node.state().expression};
  std::size_t total = 0;
  for (std::size_t next = 0; next < expressions.size(); ++next) {
    if (!expressions[next]) continue;
    for (const Handle& input : expressions[next]->inputs) {
      if (input.node->frozen() || input.node->retained_bytes() == 0) continue;
      if (++references[input.node.get()] < Node::holders(input.node)) continue;
      expressions.push_back(input.node->state().expression);
      if (!expressions.back()) total += input.node->size_bytes();
    }
  }
  return total;
}

/// Evaluates a value that keeps far more memory alive than it would take, as the total does in
/// `for (...) total += sum(load_batch())`.
void shed_inputs(const Handle& value) {
  const Node& node = *value.node;
  const std::size_t allowance = 4 * node.engine()->settings().block_bytes;
  const auto is_excessive = [&](std::size_t bytes) {
    return bytes > allowance && (bytes - allowance) / 3 > node.size_bytes();
  };
  if (is_excessive(node.retained_bytes()) && !node.frozen() &&
      is_excessive(bytes_held_only_by(node))) {
    evaluate(std::array{&value});
  }
}

}  // namespace

void evaluate(std::span<const Handle* const> matrices) {
  if (std::ranges::all_of(matrices, [](const Handle* m) { return m->node->depth() == 0; })) return;
  AsideIfLocal aside(*matrices.front());
  for (const Handle* matrix : matrices) aside.consider(*matrix);
  Plan plan = capture(matrices);
  for (const TermId root : plan.roots) plan.terms[root].is_root = true;
  run(*matrices.front()->node->engine(), plan);
}

BlocksPtr blocks_of(const Handle& matrix) {
  evaluate(std::array{&matrix});
  return Iteration::state_of(matrix.node).blocks;
}

void evaluate_reachable(PendingNodes& candidates) {
  std::map<Engine*, std::vector<Handle>> by_engine;
  for (Handle& handle : candidates.of_this_thread()) {
    by_engine[handle.node->engine().get()].push_back(std::move(handle));
  }
  for (auto& [engine, pending] : by_engine) {
    const std::shared_ptr<Engine> alive = pending.front().node->engine();
    std::vector<const Handle*> handles(pending.size());
    std::ranges::transform(pending, handles.begin(), [](const Handle& handle) { return &handle; });
    Plan plan = capture(handles);
    pending.clear();
    mark_exposed_roots(plan);
    run(*engine, plan);
  }
}

Handle bounded(Handle result) {
  const AsideIfLocal aside(result);
  while (result.node->depth() > max_depth && !result.node->frozen()) {
    std::vector<std::shared_ptr<Node>> chain = deepest_chain(result.node);
    // Depths are upper bounds, and may date from before something below was stored.
    for (const auto& node : chain | std::views::reverse) node->refresh_bounds();
    if (result.node->depth() <= max_depth) break;
    // The smallest is most likely a loop's state, rather than a large value between its steps.
    const Handle cut{*std::ranges::min_element(chain, {}, &Node::size_bytes)};
    chain.clear();  // These references would pass for the program's own.
    evaluate(std::array{&cut});
  }
  if (result.node->retained_bytes() > result.node->engine()->settings().block_bytes) {
    // A loop's state is an input here, since the program holds it until the step is over.
    if (const auto expression = result.node->state().expression) {
      for (const Handle& input : expression->inputs) shed_inputs(input);
    }
    shed_inputs(result);
  }
  return result;
}

}  // namespace spillway::runtime
