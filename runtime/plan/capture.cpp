#include <algorithm>
#include <array>
#include <memory_resource>
#include <typeinfo>
#include <unordered_map>
#include <unordered_set>

#include "runtime/graph/iteration.hpp"
#include "runtime/plan/plan.hpp"

namespace spillway::runtime {
namespace {

class Capture {
 public:
  Plan run(std::span<const Handle> handles) {
    // Enough for a chain of operations that each take one more operand.
    const std::size_t expected = handles.empty() ? 0 : 2 * handles.front().node->depth() + 4;
    plan_.terms.reserve(expected);
    plan_.edges.reserve(expected);
    plan_.origins.reserve(expected);
    plan_.structure.reserve(expected);
    plan_.parameters.reserve(expected);
    equals_.reserve(expected);
    distinct_.reserve(expected);
    for (const Handle& handle : handles) plan_.roots.push_back(visit(handle.node));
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
    const Capture* capture;

    std::size_t operator()(TermId id) const {
      const Plan& plan = capture->plan_;
      const Term& term = plan.terms[id];
      auto hash = static_cast<std::size_t>(term.rows() + 31 * term.cols());
      const auto mix = [&](std::size_t part) { hash = (hash ^ part) * 0x9E3779B97F4A7C15 + 1; };
      for (const std::uint64_t word : term.structure.of(plan.structure)) mix(word);
      for (const std::uint64_t word : term.parameters.of(plan.parameters)) mix(word);
      for (const Edge input : plan.inputs_of(id)) mix(capture->equals_[input.term]);
      return hash;
    }
  };

  struct Equal {
    const Capture* capture;

    bool operator()(TermId left, TermId right) const {
      const Plan& plan = capture->plan_;
      const Term& a = plan.terms[left];
      const Term& b = plan.terms[right];
      const auto value_of = [&](Edge edge) {
        return Edge{capture->equals_[edge.term], edge.transposed};
      };
      const Op& first = *a.op;
      const Op& second = *b.op;
      return typeid(first) == typeid(second) && a.type == b.type && a.layout == b.layout &&
             std::ranges::equal(a.structure.of(plan.structure), b.structure.of(plan.structure)) &&
             std::ranges::equal(a.parameters.of(plan.parameters),
                                b.parameters.of(plan.parameters)) &&
             std::ranges::equal(plan.inputs_of(left), plan.inputs_of(right), {}, value_of,
                                value_of);
    }
  };

  template <class List, class Append>
  static Extent extend(const List& list, const Append& append) {
    const auto first = static_cast<std::uint32_t>(list.size());
    append();
    return {first, static_cast<std::uint32_t>(list.size()) - first};
  }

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
    Term term{.type = node->type(), .layout = node->layout()};
    if (state.is_settled()) {
      term.blocks = std::move(state.blocks);
      term.recipe = std::move(state.recipe);
    } else {
      describe(term, *state.expression);
      // Another thread may settle the node meanwhile; its inputs must outlive `seen_`.
      expressions_.push_back(std::move(state.expression));
    }
    const auto origin = static_cast<std::uint32_t>(plan_.origins.size());
    term.origin = origin;
    const TermId id = add(std::move(term));
    Term& added = plan_.terms[id];
    plan_.origins.push_back({node, std::exchange(added.origin, origin)});
    added.role = std::max(added.role, node->role());
    const bool is_frozen = node->frozen();
    added.is_frozen = added.is_frozen || is_frozen;
    added.is_overdue = added.is_overdue || (added.op && !is_frozen && node->waste() >= 1);
    return id;
  }

  void describe(Term& term, const Expression& expression) {
    const std::size_t first_input = inputs_.size();
    for (const Handle& input : expression.inputs) {
      const TermId id = visit_input(input.node);
      inputs_.push_back({id, input.transposed});
    }
    term.inputs = extend(plan_.edges, [&] {
      plan_.edges.insert(plan_.edges.end(), inputs_.begin() + static_cast<long>(first_input),
                         inputs_.end());
    });
    inputs_.resize(first_input);
    term.op = expression.op;
    term.form = term.op->form();
    Key key(plan_.structure, plan_.parameters);
    term.structure = extend(plan_.structure, [&] {
      term.parameters = extend(plan_.parameters, [&] { term.op->describe(key); });
    });
  }

  TermId add(Term&& term) {
    const auto id = static_cast<TermId>(plan_.terms.size());
    // Equal numbers stay apart, or a schedule would depend on which of them happen to be equal.
    const bool is_number = term.inputs.count == 0 && term.parameters.count > 0;
    const bool is_leaf = term.is_leaf();
    plan_.terms.push_back(std::move(term));
    const TermId twin = is_leaf ? id : *distinct_.insert(id).first;
    if (twin != id && !is_number) {
      plan_.terms.pop_back();
      return twin;
    }
    equals_.push_back(twin);
    return id;
  }

  Plan plan_;
  std::array<std::byte, 4096> buffer_;  // NOLINT(*-member-init): the arena's
  std::pmr::monotonic_buffer_resource arena_{buffer_.data(), buffer_.size()};
  std::pmr::vector<std::shared_ptr<const Expression>> expressions_{&arena_};
  std::pmr::vector<Edge> inputs_{&arena_};    ///< Of the terms that are being described.
  std::pmr::vector<TermId> equals_{&arena_};  ///< For each term, the first with its value.
  std::pmr::unordered_map<const Node*, Seen> seen_{&arena_};
  std::pmr::unordered_set<TermId, Hash, Equal> distinct_{0, Hash{this}, Equal{this}, &arena_};
};

}  // namespace

Plan capture(std::span<const Handle> handles) {
  Capture walk;
  return walk.run(handles);
}

void settle_exposed(Plan& plan, bool from_held) {
  std::vector<bool> exposed(plan.terms.size());
  for (const TermId root : plan.roots) exposed[root] = !from_held;
  for (auto id = static_cast<TermId>(plan.terms.size()); id-- > 0;) {
    Term& term = plan.terms[id];
    if (term.is_leaf() || !(exposed[id] || (from_held && term.is_held))) continue;
    const bool is_costly = !is_cheap(term.form) || (from_held && term.role == Node::Role::values);
    if (!is_costly) {
      for (const Edge input : plan.inputs_of(id)) exposed[input.term] = true;
    } else {
      term.goal = std::max(term.goal, Goal::settle);
    }
  }
}

}  // namespace spillway::runtime
