#include "runtime/lowering/evaluate.hpp"

#include <algorithm>
#include <map>

#include "runtime/graph/build.hpp"
#include "runtime/graph/iteration.hpp"
#include "runtime/graph/releases.hpp"
#include "runtime/lowering/cache.hpp"
#include "runtime/lowering/recipe.hpp"
#include "runtime/lowering/replay.hpp"
#include "runtime/lowering/room.hpp"

namespace spillway::runtime {
namespace {

void replay(Engine& engine, Plan plan) {
  const auto has_goal = [](const Term& term) { return term.goal != Goal::none; };
  if (std::ranges::none_of(plan.terms, has_goal)) return;
  scheduler::Cluster* cluster = engine.together();
  const device::HostActivity activity(engine.timeline(), {"plan"});
  Key::Words key = key_of(plan);
  std::uint64_t identity = 0;
  if (cluster != nullptr) {
    // Ranks that plan different things must find out, even where their tasks would look alike.
    identity = fingerprint_of(plan, key);
    for (const Term& term : plan.terms) {
      if (term.recipe) identity = identity * 0x100000001B3 + term.recipe->identity();
    }
    cluster->rounds().mix(identity);
  }
  auto schedule = ScheduleCache::of(engine).find(std::move(key), plan, engine);
  Replay(engine, std::move(plan), std::move(schedule), identity).run();
}

/// `set_goals` gets the plan of those matrices that are not `is_done`.
template <class IsDone, class SetGoals>
void work_on(std::span<const Handle> matrices, const IsDone& is_done, const SetGoals& set_goals) {
  std::vector<Handle> open;
  for (const Handle& matrix : matrices) {
    Handle numbers = numbers_of(matrix);
    if (!is_done(*numbers.node)) open.push_back(std::move(numbers));
  }
  if (open.empty()) return;
  shed_recipes(*open[0].node->engine());
  Plan plan = capture(open);
  set_goals(plan);
  replay(*open[0].node->engine(), std::move(plan));
}

void store_roots(Plan& plan) {
  for (const TermId root : plan.roots) plan.terms[root].goal = Goal::store;
}

bool is_settled_node(const Node& node) { return node.depth() == 0; }

}  // namespace

void evaluate(std::span<const Handle> matrices) {
  work_on(matrices, std::mem_fn(&Node::is_final), store_roots);
}

void shed_recipes(Engine& engine) {
  Releases::catch_up(engine);
  const std::vector<Handle> chosen = cheaper_to_store(engine);
  if (chosen.empty()) return;
  Plan plan = capture(chosen);
  store_roots(plan);
  replay(engine, std::move(plan));
}

BlocksPtr blocks_of(const Handle& matrix) {
  evaluate(matrix);
  return Iteration::state_of(numbers_of(matrix).node).blocks;
}

void start(std::span<const Handle> matrices) {
  work_on(matrices, is_settled_node, [](Plan& plan) {
    for (const TermId root : plan.roots) {
      if (!is_cheap(plan.terms[root].form)) plan.terms[root].goal = Goal::store;
    }
    settle_exposed(plan, false);
  });
}

void settle(std::span<const Handle> matrices) {
  work_on(matrices, is_settled_node, [](Plan& plan) {
    for (const TermId root : plan.roots) plan.terms[root].goal = Goal::settle;
  });
}

void settle_reachable(PendingNodes& candidates) {
  std::map<Engine*, std::vector<Handle>> by_engine;
  for (Handle& handle : candidates.all()) {
    by_engine[handle.node->engine().get()].push_back(std::move(handle));
  }
  for (auto& [engine, pending] : by_engine) {
    const EnginePtr alive = pending.front().node->engine();
    Plan plan = capture(pending);
    pending.clear();
    settle_exposed(plan, true);
    replay(*engine, std::move(plan));
  }
}

}  // namespace spillway::runtime
