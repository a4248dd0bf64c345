#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/lowering/operands.hpp"

namespace spillway::runtime {

class PassMemory;

/// A block of `Index`, which only its owner need have a record of.
struct NumbersAt {
  BlockPtr block;
  int owner = 0;
  std::size_t size_bytes = 0;
};

/// Queues the sweeps of one operation. A sweep is a number of shards that do not depend on each
/// other, and a function that writes each one's tasks, from any thread. A shard's tasks run where
/// their largest input lives, or else on the device that the shard is dealt to.
class Builder : public Operands {
 public:
  /// The evaluation that it works for.
  class Owner {
   public:
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    virtual ~Owner() = default;

    /// Runs a function that may wait for queued tasks.
    virtual void wait_in(const std::function<void()>& waiting) = 0;
    virtual void release_inputs() = 0;
    [[nodiscard]] virtual PassMemory& passes() const = 0;

   protected:
    Owner() = default;
  };

  Builder(const Binding& binding, TermId id, Owner& owner)
      : Operands(binding, id), owner_(&owner) {}

  /// If there are as many as the result has blocks, each has the site of its block.
  void sweep(Index count, const std::function<void(Index, Step&)>& build);
  /// Queues shards `some` of `count`, which go to the sites in turn.
  void sweep(Span some, Index count, const std::function<void(Index, Step&)>& build);
  /// Returns the block that each shard makes.
  Blocks make_blocks(Index count, const std::function<BlockPtr(Index, Step&)>& make);
  /// A shard for each block of the result.
  Blocks make_result(const std::function<BlockPtr(const Rect&, Step&)>& make);
  /// The sum of the `count` blocks that `make` gives, each of `cells`, in an order that those fix.
  /// It is block `block` of the result, if there is one.
  BlockPtr sum_blocks(ElementType type, Index cells, Index count,
                      const std::function<BlockPtr(Index, Step&)>& make,
                      std::optional<Index> block = std::nullopt);
  /// The blocks of a matrix that `pieces` fill. Those that fit `layout` as they are, are shared.
  /// The others are made at their own sites, or at those of the `shards`, if there are any.
  Blocks join(ElementType type, const Layout& layout, std::vector<Piece> pieces,
              std::span<const std::optional<std::size_t>> shards = {});

  // For an operation that has `Op::window`s and only this sweep. Each rank then plans its share.

  /// As `make_result`, if `make` hardly ever returns a block of an input.
  BlockTable pass_over_result(const std::function<BlockPtr(const Rect&, Step&)>& make);
  /// A result of one block: the sum of what `make` gives for each of the parts, which are the rows
  /// of its windows' domain.
  BlockTable sum_over(const Cuts& parts, const std::function<BlockPtr(Span, Step&)>& make);
  /// Several results, of which each of those parts makes its own rows, with so many columns. If
  /// there are `summed_cells`, a sum of that size comes last.
  std::vector<BlockTable> pass_over_rows(const Cuts& parts, ElementType type,
                                         std::span<const Index> widths, Index summed_cells,
                                         const std::function<Blocks(Span, Step&)>& make);

  /// Whether it may wait for numbers: nothing runs while a plan is explained.
  [[nodiscard]] static bool can_wait();

  // For an operation whose size depends on the data, and which is evaluated at its call.

  /// Waits for blocks of `Index`, and gives their cells to every rank.
  std::vector<std::vector<Index>> read_numbers(const Blocks& blocks);
  /// It will pull nothing more, so its inputs may die.
  void release_inputs() { owner_->release_inputs(); }

 private:
  friend class Relay;

  std::vector<std::vector<Index>> read_numbers_at(std::span<const NumbersAt> lists);
  [[nodiscard]] Dealing dealing_of(Index count) const;
  void sweep(const Dealing& dealing, Span turns, const std::function<void(Index, Step&)>& build);

  Owner* owner_;
};

/// Calls `visit` with runs of [0, count) that are short enough for their temporaries to fit.
void in_waves(const Engine& engine, Index count, const std::function<void(Span)>& visit);

/// As `Builder::read_numbers`, outside any evaluation.
std::vector<std::vector<Index>> read_numbers(Engine& engine, const Blocks& blocks);

}  // namespace spillway::runtime
