// What operations share that queue their own tasks at once, instead of adding to the graph. All
// ranks make these calls together.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/graph/build.hpp"
#include "runtime/lowering/step.hpp"

namespace spillway::runtime {

/// A dense matrix that has been evaluated, the way up that its handle has it.
class Stored {
 public:
  explicit Stored(const Handle& matrix);

  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] Layout layout() const { return transposed_ ? layout_.transposed() : layout_; }

  /// A view of a rectangle that lies in one block; of any other, a copy that `step` makes.
  [[nodiscard]] Tile tile(const Rect& rect, Step& step) const;
  /// A row-major block of exactly that rectangle. It is shared if there is one already.
  [[nodiscard]] BlockPtr block(const Rect& rect, Step& step) const;
  /// The parts of a rectangle, each placed where it lies in the matrix.
  [[nodiscard]] std::vector<Piece> pieces(const Rect& rect) const;

 private:
  ElementType type_;
  Layout layout_;
  BlocksPtr blocks_;
  bool transposed_ = false;
};

/// A matrix of blocks whose tasks have been queued.
Handle make_result(const EnginePtr& engine, ElementType type, const Layout& layout, Blocks blocks);

/// A pending copy of a dense matrix, broadcast over `layout` and cut as that is.
Handle make_recut(Handle matrix, const Layout& layout);
/// The blocks of a dense matrix when it is cut as `layout`. Those that it has already are shared.
BlocksPtr recut(const Handle& matrix, const Layout& layout);

/// A matrix from which each block of `layout` is cheap to take. Where its own blocks and those
/// cross, as panels of rows and of columns do, it is first cut into the parts that they share, so
/// that each block is read once.
Stored readable_as(const Handle& matrix, const Layout& layout);
/// The matrix cut as `layout` by way of that, unless it is so already.
Handle rearrange(const Handle& matrix, const Layout& layout);

/// A block, and where it goes in a matrix.
struct Patch {
  Rect rect;
  BlockPtr block{};
};
/// The evaluated matrix that patches fill. Blocks that fit `layout` as they are, are shared.
Handle make_patchwork(const EnginePtr& engine, ElementType type, const Layout& layout,
                      std::vector<Patch> patches);

/// The most cells of a block, as a power of two.
Index block_cells(const Engine& engine, ElementType type);

/// Queues shards `some` of an operation's `count`. `build` may run on any thread.
void sweep(Engine& engine, Span some, Index count, const std::function<void(Index, Step&)>& build);
/// Queues all of them, and returns the block that each makes.
Blocks make_blocks(Engine& engine, Index count, const std::function<BlockPtr(Index, Step&)>& make);

/// The sum of the `count` blocks that `make` gives, each of `cells`, in an order that those fix.
BlockPtr sum_blocks(Engine& engine, ElementType type, Index cells, Index count,
                    const std::function<BlockPtr(Index, Step&)>& make);

/// Calls `visit` with runs of [0, count) that are short enough for their temporaries to fit.
void in_waves(const Engine& engine, Index count, const std::function<void(Span)>& visit);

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

}  // namespace spillway::runtime
