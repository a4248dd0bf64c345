// A sparse matrix is two dense columns with a block for each tile: a pattern, which is stored
// before it is read, and values, which may be pending like any other matrix. So cell-wise work on
// the values is fused by the same means. Dense work on a sparse matrix goes through `as_dense`.
#pragma once

#include <memory>

#include "runtime/graph/sparse_layout.hpp"
#include "runtime/lowering/forms.hpp"

namespace spillway::runtime::sparse {

namespace problems = kernels::sparse;

using detail::is_sparse;
using LayoutPtr = std::shared_ptr<const SparseLayout>;

struct Transposition;  // See transposes.hpp.
using TranspositionPtr = std::shared_ptr<Transposition>;

/// A pattern's blocks hold 32-bit numbers, which only the sparse kernels read.
constexpr ElementType pattern_type = ElementType::float32;

/// The cells of a pattern and its values; or with `marks`, 1 for each entry.
class Densify final : public BlockOp {
 public:
  Densify(LayoutPtr tiles, bool only_marks, const Layout& result, TranspositionPtr of_pattern);

  [[nodiscard]] std::string_view name() const override { return marks ? "marks" : "to_dense"; }
  void describe(Key& key) const override { key.add(marks); }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] Form form() const override { return Form::expansion; }
  [[nodiscard]] Reading reading(std::size_t /*input*/) const override { return {passes_}; }
  [[nodiscard]] Tile make(const Operands& operands, const Rect& rect, Step& step) const override;

  const LayoutPtr layout;
  const bool marks;
  const TranspositionPtr transposition;

 private:
  double passes_;
};

/// The parts of a sparse matrix, the way up that it is stored.
struct Tiles {
  /// Of a sparse node, or of a dense one whose operation is `Densify`.
  Tiles(const Node& node, const Expression& densify);
  explicit Tiles(const std::shared_ptr<Node>& sparse)
      : Tiles(*sparse, *sparse->state().expression) {}

  [[nodiscard]] const EnginePtr& engine() const { return values.node->engine(); }
  [[nodiscard]] ElementType type() const { return values.node->type(); }
  [[nodiscard]] Index count() const { return std::ssize(layout->tiles); }
  [[nodiscard]] Index entries() const { return values.node->layout().cells(); }
  [[nodiscard]] const SparseTile& operator[](Index tile) const { return layout->tiles[tile]; }
  [[nodiscard]] Rect whole() const { return {{0, rows}, {0, cols}}; }
  [[nodiscard]] bool shares_pattern_with(const Tiles& other) const;

  /// The same pattern with other values, which are cut as these are.
  [[nodiscard]] Tiles with_values(Handle others) const;
  /// A new sparse node.
  [[nodiscard]] Handle matrix() const;
  /// A new dense node, which is made a block at a time wherever it is used.
  [[nodiscard]] Handle dense(bool marks = false) const;

  Index rows, cols;
  LayoutPtr layout;
  Handle pattern, values;
  TranspositionPtr transposition;  ///< It goes with the pattern.
};

/// The cuts of the two columns.
Layout pattern_layout(const SparseLayout& layout);
Layout values_layout(const SparseLayout& layout);

/// A sparse node with a new pattern.
Handle make_sparse(Index row_count, const LayoutPtr& layout, Handle pattern, Handle values);
/// The same from stored blocks.
Handle make_sparse(const EnginePtr& engine, ElementType type, Index row_count,
                   const LayoutPtr& layout, BlocksPtr pattern, BlocksPtr values);

/// As `Engine::publish`, for new blocks that no other value has. A rank keeps records of only its
/// own.
BlocksPtr publish_column(Engine& engine, Blocks blocks);

/// A form of a sparse node, from `make` the first time. That is told whether the rank works alone.
Handle derived_form(const Node& sparse, Node::Sparse::Derived Node::Sparse::* form,
                    const std::function<Handle(bool alone)>& make);

/// A dense matrix as it is, and `Tiles::dense` of a sparse one.
Handle as_dense(Handle matrix);

/// The most rows or columns of a tile, so that its part of a vector fits a block.
Index longest_side(const Engine& engine);

}  // namespace spillway::runtime::sparse
