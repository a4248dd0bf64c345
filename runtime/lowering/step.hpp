#pragma once

#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "device/sizes.hpp"
#include "kernels/strides.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/graph/dealing.hpp"
#include "scheduler/task.hpp"

namespace spillway::runtime {

/// A gather or a merge reads at most this many blocks' worth at once, so it fits any device.
constexpr std::size_t most_input_blocks = 2;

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
  [[nodiscard]] Tile part(const Rect& rect) const {
    const Index first = rect.rows.begin * strides.row + rect.cols.begin * strides.col;
    return {block, {strides.offset + first, strides.row, strides.col}};
  }
  [[nodiscard]] Tile transposed() const { return {block, strides.transposed()}; }
};

/// A tile, and where it goes in a matrix.
struct Piece {
  Tile tile;
  Rect rect;
  bool overwrites = false;  ///< It may overlap earlier pieces, and then wins.
};

/// Writes the tasks for one shard of a sweep.
class Step {
 public:
  /// A sweep in one piece is no shard, and runs where its thread's other small work does.
  Step(Engine& engine, scheduler::TaskList& tasks, const Dealing& dealing, Index index)
      : engine_(&engine),
        tasks_(&tasks),
        sites_(dealing.sites()),
        shard_(dealing.shard_of(index)) {}

  [[nodiscard]] Engine& engine() const { return *engine_; }
  [[nodiscard]] kernels::Library& kernels() const { return engine_->kernels(); }

  [[nodiscard]] bool is_shard() const { return shard_.has_value(); }
  [[nodiscard]] bool has_other_sites() const { return sites_ > 1; }

  /// As `Task::alternates_streams`, unless memory is short.
  void alternate_streams() { alternates_streams_ = has_room_to_alternate(*engine_); }
  [[nodiscard]] static bool has_room_to_alternate(Engine& engine);
  /// Its tasks run where the shard's number says, wherever their inputs are.
  void stay() { follows_inputs_ = false; }
  /// A step that adds to the same tasks, and stays with that shard: see `Dealing::shard_of`.
  [[nodiscard]] Step at_site(std::optional<std::size_t> shard) const {
    Step step(*engine_, *tasks_, Dealing(1, sites_), 0);
    step.shard_ = shard;
    step.stay();
    return step;
  }
  /// The same for one of `count` bands of a dense matrix.
  [[nodiscard]] Step at_band(Index band, Index count) const {
    return at_site(Dealing(count, sites_).shard_of(band));
  }
  /// The same shard, with tasks that follow their inputs.
  [[nodiscard]] Step following() const {
    Step step = at_site(shard_);
    step.follows_inputs_ = true;
    return step;
  }

  [[nodiscard]] BlockPtr make_block(ElementType type, Index cells) const {
    return engine_->scheduler().make_block(cells * size_of(type), shard_.has_value());
  }

  scheduler::Task& add(device::Call call, Blocks inputs, const Blocks& outputs);
  /// Adds a task that updates `total` in place, or makes it if it is null.
  scheduler::Task& add_into(BlockPtr& total, ElementType type, Index cells, device::Call call,
                            Blocks inputs);
  /// The same for the product of two tiles, which fills `rect` in the arithmetic type of theirs.
  /// See `ProductProblem` for `alone`.
  scheduler::Task& add_product(BlockPtr& total, ElementType type, const Rect& rect, Index inner,
                               Tile left, Tile right, bool alone = false);

  /// A row-major block that holds `rect`, which `pieces` fill. If one is that already it is shared,
  /// and if others lie on top of it they are written in place, unless something else needs it.
  [[nodiscard]] BlockPtr gather(ElementType type, const Rect& rect, std::vector<Piece> pieces);
  /// The same on top of what a task has written to its output, which holds `rect`.
  [[nodiscard]] BlockPtr gather_after(const scheduler::Task& first, ElementType type,
                                      const Rect& rect, std::vector<Piece> pieces);
  /// A block with a stretch of the row-major order of a matrix of that width, which `pieces` fill.
  [[nodiscard]] BlockPtr gather_stretch(ElementType type, Index width, Span stretch,
                                        std::vector<Piece> pieces);

  /// Of the blocks that one task copies from, unless a single one is larger.
  [[nodiscard]] std::size_t most_gathered_bytes() const;

  /// The cells of one input of a task.
  struct Part {
    Tile* tile;
    Index rows, cols;
    ElementType type;
  };
  /// Adds a task that copies them to all of a block.
  scheduler::Task& add_copy(const Part& part, const BlockPtr& to);
  /// Before a task reads them: those that are a thin part of a block on another device are cut out
  /// there, so that only they travel. That changes their strides.
  void cut_halos(std::span<const Part> parts);

  /// What this step has already made of a value, so that it is made once.
  [[nodiscard]] const Tile* recall(const void* value, const Rect& rect) const;
  const Tile& remember(const void* value, const Rect& rect, Tile tile) {
    return made_.emplace(std::pair(value, rect), std::move(tile)).first->second;
  }

 private:
  /// A block's `cells`: a stretch of the row-major order of `rect`, from cell `first` on.
  struct Stretch {
    Rect rect;
    Index first, cells;
  };

  /// Adds the tasks that copy pieces to it. They start from `filled`, unless that is null.
  BlockPtr add_gathers(ElementType type, const Stretch& to, std::span<Piece> pieces,
                       BlockPtr filled, bool updates);
  /// Where a task runs that follows that input, or none.
  [[nodiscard]] std::size_t site_with(const scheduler::Block* leader) const;
  /// Those parts are thin that are at most one in `thinness` of their block's bytes.
  void cut_halos(std::span<const Part> parts, std::size_t site, std::size_t thinness);
  /// Cuts the halos of pieces that make a new block, and puts first the one that says where.
  void bring_together(ElementType type, std::vector<Piece>& pieces, std::size_t thinness);
  /// An update runs where the block is, which a shard that stays cannot allow elsewhere.
  [[nodiscard]] bool may_update(const scheduler::Block& block) const;

  Engine* engine_;
  scheduler::TaskList* tasks_;
  Index sites_;
  std::optional<std::size_t> shard_;
  bool alternates_streams_ = false;
  bool follows_inputs_ = true;
  std::map<std::pair<const void*, Rect>, Tile> made_;
};

}  // namespace spillway::runtime
