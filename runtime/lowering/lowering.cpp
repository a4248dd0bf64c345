#include "runtime/lowering/lowering.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "runtime/graph/iteration.hpp"

namespace spillway::runtime {

void Lowering::run() {
  struct Round {
    std::vector<TermId> sinks, last_used;
  };
  std::map<int, Round> rounds;
  for (TermId id = 0; id < plan_->terms.size(); ++id) {
    if (term(id).is_kept) rounds[term(id).level].sinks.push_back(id);
    if (term(id).is_root || term(id).used_in == 0) continue;
    rounds[static_cast<int>(std::bit_width(term(id).used_in)) - 1].last_used.push_back(id);
  }
  for (const auto& [level, round] : rounds) {
    run_round(round.sinks);
    recipes_.clear();
    // From here the tasks alone hold these blocks, so each is freed after its last reader.
    for (const TermId id : round.last_used) term(id).blocks = nullptr;
  }
}

void Lowering::run_round(const std::vector<TermId>& sinks) {
  struct Group {
    Layout domain;
    std::vector<TermId> sinks;
  };
  std::vector<Group> groups;
  for (const TermId id : sinks) {
    if (!is_fused(id)) continue;
    const Layout domain = domain_of(*plan_, id);
    auto group = std::ranges::find(groups, domain, &Group::domain);
    if (group == groups.end()) group = groups.insert(group, {domain, {}});
    group->sinks.push_back(id);
  }
  // Small values first, so that large sweeps load them instead of computing them again.
  std::ranges::sort(groups, {}, [](const Group& group) {
    return std::pair(group.domain.cells(), group.sinks.front());
  });
  for (const Group& group : groups) store_fused(group.sinks);
  for (const TermId id : sinks) store(id);
}

bool Lowering::is_fused(TermId id) const {
  return term(id).kind() == Kind::reduce || (is_recipe(term(id).kind()) && !is_view(id));
}

void Lowering::store(TermId id) {
  if (term(id).blocks) return;
  if (is_fused(id)) return store_fused({id});
  for (const Edge input : term(id).inputs) prepare(input.term);
  switch (term(id).kind()) {
    case Kind::product: return finish(id, store_product(term(id)));
    case Kind::solve: return finish(id, store_solve(term(id)));
    default: return finish(id, store_copy(id));
  }
}

void Lowering::finish(TermId id, Blocks blocks) {
  Term& stored = term(id);
  stored.blocks = std::make_shared<const Blocks>(std::move(blocks));
  for (const auto& origin : stored.origins) {
    const auto node = origin.lock();
    // An iteration has no use for its own lasting copy of a recipe that it did not ask for.
    if (node && (!node->frozen() || stored.is_root || !is_recipe(stored.kind()))) {
      Iteration::store(node, stored.blocks);
    }
  }
}

Blocks Lowering::make_each_block(const Layout& layout,
                                 const std::function<BlockPtr(const Rect&, Step&)>& make) {
  Blocks blocks(layout.block_count());
  engine_->scheduler().sweep(blocks.size(), [&](Index index, scheduler::TaskList& tasks) {
    Step step(*engine_, tasks, index, layout.block_count());
    blocks[index] = make(layout.block(index), step);
  });
  return blocks;
}

}  // namespace spillway::runtime
