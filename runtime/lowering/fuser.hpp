#pragma once

#include <optional>
#include <vector>

#include "runtime/lowering/fusion.hpp"
#include "runtime/plan/choices.hpp"

namespace spillway::runtime {

/// Builds one fused program. Its views' offsets are positions in `Fusion::numbers`.
class Fuser {
 public:
  using ValueId = kernels::ValueId;

  /// What the schedule has come to so far.
  struct Progress {
    const Plan* plan;
    const Choices* choices;
    std::vector<bool> is_settled;

    /// Whether a kernel must load a term, even if it could compute it.
    [[nodiscard]] bool is_loaded(TermId id) const;
    /// For a column that comes from row reductions, that is the rows that are reduced.
    [[nodiscard]] Domain domain_of(TermId sink) const;
  };

  Fuser(const Progress& progress, TermId first_sink);

  /// Adds a term as an output. If it cannot, this is spoiled, and it names a term to keep apart:
  /// one that has no place in this domain, or the largest part that did fit in a kernel.
  [[nodiscard]] std::optional<TermId> add(TermId sink);

  [[nodiscard]] const Fusion& fusion() const { return fusion_; }

  // What `Op::fuse` can emit for its term.

  /// Its cells, from a block.
  ValueId load(TermId id, const View& view);
  /// Its first parameter.
  ValueId number(TermId id);
  /// Its row numbers.
  ValueId position(TermId id, const View& view);
  /// Its input's cells from a row and a column on, which are its parameters.
  ValueId shifted(TermId id, View view);
  /// It runs in its operands' arithmetic type, and is then rounded to the term's own.
  ValueId map(TermId id, Operation operation, const View& view);
  ValueId reduce_row(TermId id, const View& view);
  /// The product of its inputs if the kernel can hold it, and else a load. If it `may_adjust`, the
  /// kernel may also compute the left one.
  ValueId product(TermId id, const View& view, bool is_tiled, bool may_adjust);

 private:
  struct Computed {
    TermId term;
    View view;
    ValueId value;
  };
  struct Notes {
    std::uint64_t sources;  ///< Bit i: it is computed from load i.
    std::optional<ValueId> spread{};
  };

  [[nodiscard]] const Term& term(TermId id) const { return progress_->plan->terms[id]; }
  [[nodiscard]] Edge input(TermId id, std::size_t i) const {
    return progress_->plan->inputs_of(id)[i];
  }
  [[nodiscard]] Index inner_of(TermId product) const {
    return progress_->plan->layout_of(input(product, 0)).cols.extent();
  }
  [[nodiscard]] const kernels::Instruction& at(ValueId value) const {
    return fusion_.program.instructions[value];
  }

  [[nodiscard]] std::optional<TermId> try_to_add(TermId sink);
  [[nodiscard]] bool can_go_by_tiles() const;
  /// Makes it a tiled program that can end in that product, if it can be one.
  [[nodiscard]] bool make_room_for_factor(TermId sink);
  ValueId visit(TermId id, View view);
  ValueId visit(Edge edge, View view);
  [[nodiscard]] bool can_multiply(TermId product, const View& view) const;
  /// Makes the product that is being added compute its left operand, if that is cell-wise work on
  /// one stored matrix and some vectors.
  void adjust_left(TermId product, const View& view);
  /// Each of its casts has a working type on one side.
  ValueId converted(ValueId value, ElementType type);
  ValueId spread(ValueId value);
  ValueId emit(const kernels::Instruction& instruction, std::uint64_t sources = 0);
  Index sum_of(Index earlier, TermId id, std::uint32_t parameter);
  std::uint16_t scalar(Index number);
  [[nodiscard]] int height(TermId id);

  const Progress* progress_;
  Fusion fusion_;
  Layout domain_;
  TermId sink_ = 0;
  bool may_tile_ = true;
  std::optional<ElementType> factor_type_;       ///< Set once an output has a factor.
  std::vector<Computed> values_;                 ///< About as few as a program's instructions.
  std::vector<Notes> notes_;                     ///< For each instruction.
  std::vector<std::pair<TermId, int>> heights_;  ///< Sorted. They mostly come in that order.
  std::optional<TermId> obstacle_;
  TermId tallest_ = 0;  ///< Of the terms that have been computed in full.
  int tallest_height_ = 0;
};

}  // namespace spillway::runtime
