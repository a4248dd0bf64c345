#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "device/sizes.hpp"
#include "kernels/moves/problems.hpp"
#include "kernels/product/problems.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/plan/plan.hpp"
#include "scheduler/task.hpp"

namespace spillway::runtime {

using scheduler::BlockPtr;

/// A rectangle of cells within a block.
struct Tile {
  BlockPtr block;
  kernels::Strides strides;

  /// `part` of a dense, row-major block that holds `whole`.
  static Tile of(BlockPtr block, const Rect& whole, const Rect& part) {
    const Rect local = part.within(whole);
    const Index width = whole.cols.size();
    return {std::move(block), {local.rows.begin * width + local.cols.begin, width, 1}};
  }
};

/// A tile, and where it goes in a new block.
struct Piece {
  Tile tile;
  Place place;
};

/// Writes the tasks for one shard of an operation.
class Step {
 public:
  /// Shard `index` of `count`. An operation in one piece is no shard, and runs where its thread's
  /// other small work does.
  Step(Engine& engine, scheduler::TaskList& tasks, Index index, Index count)
      : engine_(&engine), tasks_(&tasks) {
    if (count > 1) shard_ = index;
  }
  /// The shard that makes a block of `layout`.
  Step(Engine& engine, scheduler::TaskList& tasks, const Layout& layout, Index block)
      : Step(engine, tasks, Dealing(layout, engine.ranks()).shard_of(block), layout.block_count()) {
  }

  [[nodiscard]] Engine& engine() const { return *engine_; }

  void alternate_streams() { alternates_streams_ = true; }
  /// Its tasks run where the shard's number says, wherever their inputs are.
  void stay() { follows_inputs_ = false; }
  /// Becomes shard `index` of `count`, and stays there.
  void move_to(Index index, Index count) {
    shard_ = count > 1 ? std::optional<std::size_t>(index) : std::nullopt;
    stay();
  }

  [[nodiscard]] BlockPtr make_block(ElementType type, Index cells) const {
    return engine_->scheduler().make_block(cells * size_of(type), shard_.has_value());
  }

  scheduler::Task& add(device::Call call, std::vector<BlockPtr> inputs, BlockPtr output = nullptr);
  scheduler::Task& add_with(device::Call call, std::vector<BlockPtr> inputs,
                            const std::vector<BlockPtr>& outputs);
  /// Adds a task that updates `total` in place, or makes it if it is null.
  scheduler::Task& add_into(BlockPtr& total, ElementType type, Index cells, device::Call call,
                            std::vector<BlockPtr> inputs);

  /// The same for the product of two tiles, which fills `rect`. See `ProductProblem` for `alone`.
  scheduler::Task& add_product(BlockPtr& total, ElementType type, const Rect& rect, Index inner,
                               Tile left, Tile right, bool alone = false);

  /// A dense block of `rect`'s size that `pieces` fill. Their places are within `rect`.
  [[nodiscard]] BlockPtr gather(ElementType type, const Rect& rect, std::vector<Piece> pieces);

  /// What this step has already made of a term, so that it is made once.
  [[nodiscard]] const Tile* recall(TermId term, const Rect& rect) const;
  void remember(TermId term, const Rect& rect, const Tile& tile) {
    made_.emplace(std::pair(term, rect), tile);
  }

 private:
  Engine* engine_;
  scheduler::TaskList* tasks_;
  std::optional<std::size_t> shard_;
  bool alternates_streams_ = false;
  bool follows_inputs_ = true;
  std::map<std::pair<TermId, Rect>, Tile> made_;
};

/// Merges partial results as they come, in a tree that their number and size alone fix.
class MergeTree {
 public:
  /// `problem.finish` is ignored: the last merge finishes, with cells of `result_type`.
  MergeTree(const kernels::MergeProblem& problem, ElementType result_type, Index part_count)
      : problem_(problem), result_type_(result_type), parts_left_(part_count) {}

  /// Takes the next part. After the last, returns the result.
  [[nodiscard]] BlockPtr add(Step& step, BlockPtr part);

 private:
  void push(Step& step, std::size_t level, BlockPtr part);
  BlockPtr merge(Step& step, std::size_t level, bool finish);

  kernels::MergeProblem problem_;
  ElementType result_type_;
  Index parts_left_;
  std::size_t inner_merges_ = 0;
  std::vector<std::vector<BlockPtr>> levels_;
};

}  // namespace spillway::runtime
