// Every new pattern is made one way: its entries are listed, in any order, then sorted and cut.
#pragma once

#include <optional>
#include <vector>

#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::runtime::sparse {

/// Entries on a device. A key is row * cols + col, or negative for an entry to leave out.
struct Run {
  /// What is known of a run whose keys ascend, with none twice and none left out.
  struct Order {
    Rect cells;  ///< It has no entry outside.
    /// The keys go on ascending from one run of a series to the next.
    Index series = 0;

    [[nodiscard]] bool precedes(const Order& later) const {
      return series == later.series || cells.rows.end <= later.cells.rows.begin;
    }
  };

  BlockPtr keys, values;  ///< They may be longer.
  Index count = 0;
  std::optional<Order> order{};
  std::optional<std::size_t>
      site{};  ///< While it is assembled: other ranks have no blocks to tell by.

  void take_blocks(Run other) {
    keys = std::move(other.keys);
    values = std::move(other.values);
  }
};

/// The most entries that a run should have.
inline Index run_capacity(const Engine& engine) { return longest_side(engine) / 4 * 3; }

/// A matrix to be.
struct Target {
  ElementType type;
  Index rows, cols;
};

/// An operation that makes a new pattern. How large that is depends on the data, so `assemble`
/// evaluates it at its call.
class PatternOp : public WholeOp {
 public:
  explicit PatternOp(const Target& result) : target(result) {}

  /// Waits for the counts, and returns the sparse matrix.
  [[nodiscard]] static Handle assemble(const EnginePtr& engine,
                                       const std::shared_ptr<const PatternOp>& op,
                                       std::vector<Handle> inputs);

  /// The blocks of the pattern, and then those of the values.
  [[nodiscard]] BlockTable lower(Builder& builder) const final;
  void describe(Key& key) const override { key.add(target.type, target.rows, target.cols); }

  const Target target;

 protected:
  /// Duplicates add up in their order here, however it is cut into runs.
  [[nodiscard]] virtual std::vector<Run> list(Builder& builder) const = 0;

  /// Adds those of some runs that have entries, and gives up their spare room if that is much. It
  /// waits for their `counts`.
  void add_counted(Builder& builder, std::vector<Run> fresh, const Blocks& counts,
                   std::vector<Run>& runs) const;

 private:
  std::shared_ptr<SparseLayout> found_ = std::make_shared<SparseLayout>();  ///< By `lower`.
};

Run new_run(Step& step, ElementType type, Index count);
Run sorted(Step& step, ElementType type, Run run, const problems::SortRun& order);
/// Of two that are sorted.
Run merged(Step& step, ElementType type, Run first, Run second);

/// A run with room for every entry, and a block that will say how many it has, and then give the
/// marks of the `stripes`.
std::pair<Run, BlockPtr> combined(Step& step, ElementType type, Run run, Index limit,
                                  const problems::Stripes& stripes = {});

/// Some cells of a column.
Piece piece_of(BlockPtr column, Span from, Index to = 0);
BlockPtr part_of(Step& step, ElementType type, BlockPtr column, Span span);

/// A pattern's block, from its tile's sorted and distinct keys, and one with the marks of the
/// stripes if there are any.
std::pair<BlockPtr, BlockPtr> fill_pattern(Step& step, const problems::FillPattern& problem,
                                           BlockPtr keys);

}  // namespace spillway::runtime::sparse
