#include "runtime/lowering/lowering.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/graph/iteration.hpp"

namespace spillway::runtime {
namespace {

bool has_round(const Term& term) {
  return term.keep == Keep::in_round || term.keep == Keep::as_cache;
}

}  // namespace

void Lowering::run() {
  count_users();
  std::map<int, std::vector<TermId>> rounds;
  for (TermId id = 0; id < plan_->terms.size(); ++id) {
    if (has_round(term(id))) rounds[term(id).level].push_back(id);
  }
  {
    const scheduler::Scheduler::Planning planning(engine_->scheduler());
    for (const auto& [level, sinks] : rounds) run_round(sinks);
  }
  if (!caches_.empty()) publish_caches();
}

// A value that the program could read before must not be lost to a store that it never asked for.
void Lowering::publish_caches() {
  const auto failed = [&](const BlockPtr& block) {
    return engine_->scheduler().outcome(*block) != nullptr;
  };
  const auto verdicts = engine_->gather("computing a value", [&](device::Packer& mine) {
    for (const auto& [id, blocks] : caches_) {
      mine.put(std::ranges::any_of(engine_->own_blocks(*blocks), failed));
    }
  });
  for (std::size_t i = 0; i < caches_.size(); ++i) {
    const auto is_whole = [&](const device::Message& its) { return its[i] == std::byte{0}; };
    if (std::ranges::all_of(verdicts, is_whole)) publish(caches_[i].first, caches_[i].second);
  }
}

void Lowering::count_users() {
  users_.resize(plan_->terms.size());
  for (auto id = static_cast<TermId>(users_.size()); id-- > 0;) {
    if (has_round(term(id))) ++users_[id];
    if (users_[id] == 0) continue;
    has_temporaries_ = has_temporaries_ || term(id).keep == Keep::on_demand;
    for (const Edge input : term(id).inputs) ++users_[input.term];
  }
}

void Lowering::run_round(const std::vector<TermId>& sinks) {
  // Small domains first, so that large sweeps load their values instead of computing them again.
  std::map<std::pair<Index, Layout>, std::vector<TermId>> groups;
  for (const TermId id : sinks) {
    if (is_done(id) || !is_fused(id)) continue;
    const Layout domain = domain_of(*plan_, id);
    groups[{domain.cells(), domain}].push_back(id);
  }
  for (const auto& [domain, group] : groups) store_together(group);
  store_together(sinks);
}

void Lowering::store_together(std::span<const TermId> sinks) {
  while (!sinks.empty()) {
    std::size_t taken = 1;
    if (!is_done(sinks[0])) store_together(missing_temporaries(sinks[0]));
    if (!is_done(sinks[0])) {
      if (is_fused(sinks[0])) {
        taken = store_fused(sinks);
      } else {
        store(sinks[0]);
      }
      release_stored();
    }
    sinks = sinks.subspan(taken);
  }
}

std::vector<TermId> Lowering::missing_temporaries(TermId sink) const {
  std::vector<TermId> missing;
  if (!has_temporaries_) return missing;
  std::set<TermId> seen;
  for (std::vector<TermId> open{sink}; !open.empty();) {
    const Term& user = term(open.back());
    open.pop_back();
    for (const Edge input : user.inputs) {
      if (term(input.term).blocks || !seen.insert(input.term).second) continue;
      (term(input.term).keep == Keep::on_demand ? missing : open).push_back(input.term);
    }
  }
  std::ranges::sort(missing);
  return missing;
}

/// Leaves blocks that no other term needs to the tasks alone, which free each after its last
/// reader.
void Lowering::release_stored() {
  recipes_.clear();
  for (const TermId id : std::exchange(just_stored_, {})) {
    release_inputs(id);
    if (has_round(term(id)) && --users_[id] == 0) term(id).blocks = nullptr;
  }
}

void Lowering::release_inputs(TermId id) {
  for (const Edge input : std::exchange(term(id).inputs, {})) {
    if (--users_[input.term] > 0) continue;
    term(input.term).blocks = nullptr;
    release_inputs(input.term);
  }
}

bool Lowering::is_fused(TermId id) const {
  return term(id).kind() == Kind::reduce || is_short(term(id).formula) ||
         (is_recipe(term(id).kind()) && !is_view(id));
}

void Lowering::store(TermId id) {
  if (term(id).blocks) return;
  if (is_fused(id)) {
    store_fused({&id, 1});
    return;
  }
  for (const Edge input : term(id).inputs) prepare(input.term);
  switch (term(id).kind()) {
    case Kind::product: return finish(id, store_product(term(id)));
    case Kind::solve: return finish(id, store_solve(term(id)));
    default: return finish(id, store_copy(id));
  }
}

void Lowering::finish(TermId id, Blocks blocks) {
  just_stored_.push_back(id);
  if (plan_->is_rehearsal) {
    term(id).blocks = std::make_shared<const Blocks>(std::move(blocks));
    return;
  }
  term(id).blocks = engine_->publish(std::move(blocks));
  if (term(id).keep == Keep::as_cache) {
    caches_.emplace_back(id, term(id).blocks);
  } else {
    publish(id, term(id).blocks);
  }
}

void Lowering::publish(TermId id, const BlocksPtr& blocks) const {
  const Term& stored = term(id);
  for (const auto& origin : stored.origins) {
    const auto node = origin.lock();
    // An iteration has no use for its own lasting copy of a recipe that it did not ask for.
    if (node && (!node->frozen() || stored.is_root || !is_recipe(stored.kind()))) {
      Iteration::store(node, blocks);
    }
  }
}

Blocks Lowering::make_each_block(const Layout& layout,
                                 const std::function<BlockPtr(const Rect&, Step&)>& make) {
  Blocks blocks(table_size(layout.block_count()));
  engine_->scheduler().sweep(blocks.size(), [&](Index index, scheduler::TaskList& tasks) {
    Step step(*engine_, tasks, layout, index);
    blocks[index] = make(layout.block(index), step);
  });
  return blocks;
}

}  // namespace spillway::runtime
