// Sparse matrices are always stored. Where an operation decides a pattern, it waits for the counts,
// so that every later task has a known size. Dense work on one goes through `as_dense`.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/graph/sparse_layout.hpp"
#include "runtime/ops/direct.hpp"

namespace spillway::runtime::sparse {

namespace problems = kernels::sparse;

using detail::is_sparse;

/// A sparse node, as it is stored.
struct Tiles {
  explicit Tiles(std::shared_ptr<Node> sparse_node);

  [[nodiscard]] Index count() const { return std::ssize(layout->tiles); }
  [[nodiscard]] Index entries() const;
  [[nodiscard]] const SparseTile& operator[](Index tile) const { return layout->tiles[tile]; }
  [[nodiscard]] const BlockPtr& pattern(Index tile) const { return (*blocks)[2 * tile]; }
  [[nodiscard]] const BlockPtr& values(Index tile) const { return (*blocks)[2 * tile + 1]; }
  [[nodiscard]] Index rows() const { return node->layout().rows.extent(); }
  [[nodiscard]] Index cols() const { return node->layout().cols.extent(); }
  [[nodiscard]] bool shares_pattern_with(const Tiles& other) const;

  /// The same pattern with other values, a block for each tile.
  [[nodiscard]] Handle with_values(ElementType type, const Blocks& new_values) const;

  std::shared_ptr<Node> node;
  std::shared_ptr<const SparseLayout> layout;
  BlocksPtr blocks;
};

Handle make_sparse(const EnginePtr& engine, ElementType type, Index rows, Index cols,
                   std::shared_ptr<const SparseLayout> layout, BlocksPtr blocks);

/// A dense matrix as it is. A sparse one becomes a recipe that is made a block at a time.
Handle as_dense(Handle matrix);
/// Dense likewise: 1 where a sparse matrix has an entry, else 0.
Handle marks_of(Handle matrix);

/// The most rows or columns of a tile, so that its part of a vector fits a block.
Index longest_side(const Engine& engine);

template <class Problem>
scheduler::Task& add_task(Step& step, ElementType type, Problem problem, Blocks inputs,
                          const Blocks& outputs) {
  return step.add_with(step.engine().kernels().call(type, std::move(problem)), std::move(inputs),
                       outputs);
}

/// As `Step::add_into`.
template <class Problem>
void continue_into(BlockPtr& total, Index cells, Step& step, ElementType type, Problem problem,
                   Blocks inputs) {
  step.add_into(total, type, cells, step.engine().kernels().call(type, std::move(problem)),
                std::move(inputs));
}

}  // namespace spillway::runtime::sparse
