#include <memory_resource>
#include <unordered_map>
#include <unordered_set>

#include "runtime/graph/iteration.hpp"
#include "runtime/plan/plan.hpp"

namespace spillway::runtime {
namespace {

class Capture {
 public:
  Plan run(std::span<const Handle* const> handles) {
    // Enough for a chain of operations that each take one more operand.
    const std::size_t expected = handles.empty() ? 0 : 2 * handles.front()->node->depth() + 1;
    plan_.terms.reserve(expected);
    distinct_.reserve(expected);
    for (const Handle* handle : handles) plan_.roots.push_back(visit(handle->node));
    for (const auto& [node, seen] : seen_) {
      if (seen.references > seen.edges && !node->frozen()) plan_.terms[seen.term].is_held = true;
    }
    return std::move(plan_);
  }

 private:
  struct Seen {
    TermId term;
    long references;
    long edges;
  };

  struct Hash {
    const Plan* plan;

    std::size_t operator()(TermId id) const {
      const Term& term = plan->terms[id];
      std::size_t hash = term.formula.bits + static_cast<std::size_t>(term.formula.operation);
      const auto mix = [&](std::size_t part) { hash = (hash ^ part) * 0x9E3779B97F4A7C15 + 1; };
      mix(term.formula.row);
      mix(term.formula.col);
      for (const Edge input : term.inputs) mix(input.term);
      return hash;
    }
  };

  struct Equal {
    const Plan* plan;

    bool operator()(TermId left, TermId right) const {
      const Term& a = plan->terms[left];
      const Term& b = plan->terms[right];
      return a.formula == b.formula && a.type == b.type && a.layout == b.layout &&
             a.inputs == b.inputs;
    }
  };

  // The recursion is no deeper than the bound on pending graphs.
  TermId visit(const std::shared_ptr<Node>& node) {
    if (const auto known = seen_.find(node.get()); known != seen_.end()) {
      ++known->second.edges;
      return known->second.term;
    }
    const TermId id = copy(node);
    seen_.emplace(node.get(), Seen{id, Node::holders(node), 1});
    return id;
  }

  /// An input with no other reference is not held, and will not be met again.
  TermId visit_input(const std::shared_ptr<Node>& node) {
    return node.use_count() == 1 ? copy(node) : visit(node);
  }

  TermId copy(const std::shared_ptr<Node>& node) {
    Node::State state = Iteration::state_of(node);
    Term term{.formula = {},
              .type = node->type(),
              .layout = node->layout(),
              .inputs = std::pmr::vector<Edge>(plan_.arena.get()),
              .origins = std::pmr::vector<std::weak_ptr<Node>>(plan_.arena.get())};
    if (state.blocks) {
      term.blocks = std::move(state.blocks);
      term.is_leaf = true;
      if (node->sparse() != nullptr) term.sparse = node->sparse()->layout;
    } else {
      term.formula = state.expression->formula;
      term.places = state.expression->places;
      term.inputs.reserve(state.expression->inputs.size());
      for (const Handle& input : state.expression->inputs) {
        term.inputs.push_back({visit_input(input.node), input.transposed});
      }
      // Another thread may store the node meanwhile; its inputs must outlive `seen_`.
      expressions_.push_back(std::move(state.expression));
    }
    const TermId id = add(std::move(term));
    plan_.terms[id].origins.emplace_back(node);
    return id;
  }

  TermId add(Term&& term) {
    const auto id = static_cast<TermId>(plan_.terms.size());
    const bool comparable = !term.is_leaf && term.places.empty();
    plan_.terms.push_back(std::move(term));
    if (!comparable) return id;
    const auto [twin, is_new] = distinct_.insert(id);
    if (!is_new) plan_.terms.pop_back();
    return *twin;
  }

  Plan plan_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::vector<std::shared_ptr<const Expression>> expressions_{&arena_};
  std::pmr::unordered_map<const Node*, Seen> seen_{&arena_};
  std::pmr::unordered_set<TermId, Hash, Equal> distinct_{0, Hash{&plan_}, Equal{&plan_}, &arena_};
};

}  // namespace

Plan capture(std::span<const Handle* const> handles) { return Capture().run(handles); }

}  // namespace spillway::runtime
