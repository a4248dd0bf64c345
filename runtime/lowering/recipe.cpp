#include "runtime/lowering/recipe.hpp"

#include <algorithm>
#include <utility>

namespace spillway::runtime {
namespace {

/// Shared sources are counted many times.
constexpr std::size_t ceiling_bytes = std::size_t{1} << 62U;

bool is_negligible(const Term& source, const Term& value) {
  return source.size_bytes() <= value.size_bytes() / 8;
}

}  // namespace

Recipe::Recipe(Binding narrowed, TermId id, std::uint64_t identity)
    : binding_(std::move(narrowed)),
      id_(id),
      identity_(identity),
      effort_(effort_of(binding_, id)) {
  const Plan& plan = binding_.plan();
  for (TermId at = 0; at <= id; ++at) {
    const Term& term = plan.terms[at];
    if (term.blocks) {
      source_bytes_ += term.size_bytes();
    } else if (term.recipe) {
      source_bytes_ = std::min(source_bytes_ + term.recipe->source_bytes(), ceiling_bytes);
      streams_ = streams_ && term.recipe->streams();
    } else if (term.op) {
      for (std::size_t i = 0; const Edge input : plan.inputs_of(at)) {
        const bool rereads = term.op->reading(i++).passes > 1 || input.transposed;
        streams_ = streams_ && (!rereads || is_negligible(plan.terms[input.term], plan.terms[id]));
      }
    }
  }
}

void Release::drop(const Term& term, long references) {
  const auto is_last = [&](const auto& value) {
    if (!value) return false;
    long& dropped = dropped_[value.get()];
    const long before = std::exchange(dropped, dropped + references);
    return before < value.use_count() && before + references >= value.use_count();
  };
  if (is_last(term.blocks)) freed_bytes_ += term.size_bytes();
  if (is_last(term.recipe)) drop(*term.recipe);
}

void Release::drop(const Recipe& recipe) {
  for (const Term& term : recipe.binding_.plan().terms) drop(term, 1);
}

double Recipe::effort_of(const Binding& binding, TermId id) {
  const Schedule& schedule = binding.schedule();
  // How many blocks of each term it takes.
  std::vector<double> blocks(id + 1);
  blocks[id] = 1;
  double tasks = 0;
  for (TermId at = id + 1; at-- > 0;) {
    const Term& term = binding.term(at);
    if (blocks[at] == 0 || term.blocks) continue;
    tasks += blocks[at] * (term.recipe ? term.recipe->effort() : 1);
    if (term.recipe) continue;
    const int kernel = schedule.kernel_of[at];
    std::size_t input = 0;
    schedule.for_each_source(binding.plan(), kernel, at, [&](TermId source) {
      const double passes = kernel == Schedule::no_kernel ? term.op->reading(input++).passes : 1;
      const double ratio = static_cast<double>(binding.term(source).layout.block_count()) /
                           static_cast<double>(term.layout.block_count());
      blocks[source] += blocks[at] * (kernel == Schedule::no_kernel ? passes * ratio : 1);
    });
  }
  return tasks;
}

BlockPtr Recipe::make_block(Index block, Step& step) const {
  const Term& term = binding_.term(id_);
  const Rect rect = term.layout.block(block);
  if (const Tile* known = step.recall(this, rect)) return known->block;
  BlockPtr made = step.gather(term.type, rect, {{binding_.make(id_, rect, step), rect}});
  step.remember(this, rect, Tile::of(made, rect, rect));
  return made;
}

WeakRecipe::WeakRecipe(Binding narrowed, TermId id, std::uint64_t identity)
    : binding_(std::move(narrowed)), id_(id), identity_(identity) {
  for (TermId source = 0; source < id; ++source) {
    Term& term = binding_.term(source);
    if (term.recipe || (term.blocks && !is_negligible(term, binding_.term(id)))) {
      sources_.push_back(
          {source, std::exchange(term.blocks, nullptr), std::exchange(term.recipe, nullptr)});
    }
  }
}

std::shared_ptr<const Recipe> WeakRecipe::lock() const {
  Binding binding = binding_;
  for (const Source& source : sources_) {
    Term& term = binding.term(source.id);
    term.blocks = source.blocks.lock();
    term.recipe = source.recipe.lock();
    if (!term.blocks && !term.recipe) return nullptr;
  }
  return std::make_shared<const Recipe>(std::move(binding), id_, identity_);
}

}  // namespace spillway::runtime
