// One evaluation's private copy of the graph that it needs. It is worked on with no locks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

struct Edge {
  TermId term = 0;
  bool transposed = false;

  bool operator==(const Edge&) const = default;
};

/// A run of one of a plan's lists.
struct Extent {
  std::uint32_t first = 0, count = 0;

  template <class T>
  [[nodiscard]] std::span<const T> of(const std::vector<T>& list) const {
    return {list.data() + first, count};
  }
};

/// What an evaluation is asked to do with a term.
enum class Goal : std::uint8_t {
  none,
  settle,  ///< Later plans are to take it as given, whether or not there is room to store it.
  store
};

/// One node, or several that compute the same thing.
struct Term {
  OpPtr op{};  ///< Null for a leaf, which was settled already.
  Form form = Form::whole;
  ElementType type = ElementType::float64;
  Layout layout{Cuts(), Cuts()};
  Extent inputs{}, structure{}, parameters{};
  std::uint32_t origin = 0;  ///< Its latest in `Plan::origins`.
  /// A leaf has one of these, and another term gets one when it is settled.
  BlocksPtr blocks{};
  std::shared_ptr<const Recipe> recipe{};

  Node::Role role = Node::Role::matrix;
  Goal goal = Goal::none;
  bool is_held = false;     ///< Something outside the plan refers to it, and it is not frozen.
  bool is_frozen = false;   ///< See `Node::frozen`.
  bool is_overdue = false;  ///< Computing it again has cost more than keeping it would have.

  [[nodiscard]] bool is_leaf() const { return !op; }
  [[nodiscard]] bool is_made_in_whole_blocks() const {
    return op && form == Form::blocks && !op->copies();
  }
  [[nodiscard]] Index rows() const { return layout.rows.extent(); }
  [[nodiscard]] Index cols() const { return layout.cols.extent(); }
  [[nodiscard]] std::size_t size_bytes() const { return layout.cells() * size_of(type); }
};

struct Plan {
  /// A node that a term stands for.
  struct Origin {
    std::weak_ptr<Node> node;
    std::uint32_t earlier;  ///< Another of the same term, or its own position if there is none.
  };

  std::vector<Term> terms;    ///< Inputs come before their users.
  std::vector<TermId> roots;  ///< One for each handle that was captured.
  std::vector<Edge> edges;
  Key::Words structure, parameters;  ///< What the terms' operations say of themselves.
  std::vector<Origin> origins;

  [[nodiscard]] std::span<const Edge> inputs_of(TermId id) const {
    return terms[id].inputs.of(edges);
  }
  [[nodiscard]] Layout layout_of(Edge edge) const {
    const Layout& layout = terms[edge.term].layout;
    return edge.transposed ? layout.transposed() : layout;
  }

  /// Calls `visit(node)` for each of a term's nodes that is still alive.
  template <class Visit>
  void for_each_node(TermId id, const Visit& visit) const {
    for (std::uint32_t i = terms[id].origin;; i = origins[i].earlier) {
      if (const std::shared_ptr<Node> node = origins[i].node.lock()) visit(node);
      if (origins[i].earlier == i) return;
    }
  }
};

// capture.cpp

/// Copies the pending graph below dense `handles`, sharing common parts. No term has a goal yet.
Plan capture(std::span<const Handle> handles);

/// Asks for each costly term that the roots reach through cheap ones alone to be settled. With
/// `from_held`, it starts from whatever the program holds instead, and a sparse matrix's values
/// count as costly.
void settle_exposed(Plan& plan, bool from_held);

// key.cpp

/// All that a schedule depends on. Plans with one key differ only in their leaves' blocks, their
/// parameters and where their slices are cut.
Key::Words key_of(const Plan& plan);

/// A hash of the key, the parameters and the leaves, which is the same on ranks that agree.
std::uint64_t fingerprint_of(const Plan& plan, const Key::Words& key);

}  // namespace spillway::runtime
