// Sparse matrices are always stored. Where an operation decides a pattern, it waits for the counts,
// so that every later task has a known size. Dense work on one goes through `as_dense`.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/graph/build.hpp"
#include "runtime/graph/sparse_layout.hpp"
#include "runtime/lowering/step.hpp"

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

/// The blocks of a dense matrix when it is cut as `layout`. Those that it has already are shared.
BlocksPtr recut(const Handle& matrix, const Layout& layout);

/// The most rows or columns of a tile, so that its part of a vector fits a block.
Index longest_side(const Engine& engine);

/// Queues shards `some` of an operation's `count`. `build` may run on any thread.
void sweep(Engine& engine, Span some, Index count, const std::function<void(Index, Step&)>& build);

/// Calls `visit` with runs of [0, count) that are short enough for their temporaries to fit.
void in_waves(const Engine& engine, Index count, const std::function<void(Span)>& visit);

scheduler::Task& add_task(Step& step, ElementType type, problems::Problem::Kind problem,
                          Blocks inputs, const Blocks& outputs);

/// As `Step::add_into`.
void continue_into(BlockPtr& total, Index cells, Step& step, ElementType type,
                   problems::Problem::Kind problem, Blocks inputs);

/// Waits for blocks of `Index`, and gives their cells to every rank.
std::vector<std::vector<Index>> read_numbers(Engine& engine, const Blocks& blocks);

/// The one cell of a dense matrix.
template <class T>
T read_cell(const Handle& matrix) {
  T cell{};
  detail::read_item(matrix, &cell);
  return cell;
}

// Shorthands for dense work.
Handle number_like(const Handle& matrix, double value);
Handle index_number(const EnginePtr& engine, Index value);
Handle apply(Operation operation, Handle left, Handle right);

}  // namespace spillway::runtime::sparse
