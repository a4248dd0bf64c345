// One evaluation's private copy of the graph that it needs. The passes annotate it, and lowering
// turns it into tasks, with no locks.
#pragma once

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <span>
#include <vector>

#include "runtime/core/settings.hpp"
#include "runtime/graph/node.hpp"

namespace spillway::runtime {

using TermId = std::uint32_t;

struct Edge {
  TermId term = 0;
  bool transposed = false;

  bool operator==(const Edge&) const = default;
};

/// Whether and when a term's value is stored.
enum class Keep : std::uint8_t {
  no,         ///< It is computed within its users.
  in_round,   ///< In round `level`, where it can share a pass with others.
  on_demand,  ///< A large temporary: just before its first user, so that few exist at once.
  as_cache    ///< In its round, although nothing requires it: the program keeps using it.
};

/// One node, or several that compute the same thing.
struct Term {
  Formula formula;
  ElementType type = ElementType::float64;
  Layout layout;
  std::pmr::vector<Edge> inputs{};
  std::vector<Place> places{};
  /// Set if it was stored already, and once lowering has stored it.
  BlocksPtr blocks{};
  std::shared_ptr<const SparseLayout> sparse{};
  std::pmr::vector<std::weak_ptr<Node>> origins{};

  bool is_leaf = false;  ///< It was stored already.
  bool is_root = false;  ///< It was asked for.
  bool is_held = false;  ///< Something outside the plan refers to it, and it is not frozen.

  Keep keep = Keep::no;
  /// No user can be fused with it: they come in a later round.
  bool is_barrier = false;
  int level = 0;

  [[nodiscard]] Kind kind() const { return formula.kind; }
  [[nodiscard]] Index rows() const { return layout.rows.extent(); }
  [[nodiscard]] Index cols() const { return layout.cols.extent(); }
  [[nodiscard]] std::size_t size_bytes() const { return layout.cells() * size_of(type); }
};

struct Plan {
  Plan() = default;
  Plan(const Plan&) = delete;
  Plan(Plan&&) = default;
  Plan& operator=(const Plan&) = delete;
  Plan& operator=(Plan&&) = delete;  // It would free the arena before the old terms.
  ~Plan() = default;

  /// Holds the terms' short lists. First, so that it outlives them.
  std::unique_ptr<std::pmr::memory_resource> arena =
      std::make_unique<std::pmr::monotonic_buffer_resource>();
  std::vector<Term> terms;    ///< Inputs come before their users.
  std::vector<TermId> roots;  ///< One for each handle that was captured.
  bool is_rehearsal = false;  ///< Its tasks will not run, so no node may learn of it.

  [[nodiscard]] Layout layout_of(Edge edge) const {
    const Layout& layout = terms[edge.term].layout;
    return edge.transposed ? layout.transposed() : layout;
  }
};

/// Copies the pending graph below `handles`, sharing common parts. No term is marked as a root yet.
Plan capture(std::span<const Handle* const> handles);

/// Marks as roots the costly terms that something outside the plan can reach through recipes alone.
void mark_exposed_roots(Plan& plan);

/// Finds the barriers, and each term's earliest round.
void assign_levels(Plan& plan, const Settings& settings);

/// Decides what is stored and what is fused away, from the program and the shapes alone.
void choose_kept_terms(Plan& plan, const Settings& settings);

}  // namespace spillway::runtime
