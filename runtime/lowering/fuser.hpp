#pragma once

#include <optional>
#include <vector>

#include "kernels/fused/program.hpp"
#include "runtime/lowering/view.hpp"
#include "runtime/plan/plan.hpp"

namespace spillway::runtime {

/// A kernel's program, and the terms that its inputs and outputs stand for.
struct Fusion {
  struct Input {
    Edge edge;
    View view;
    /// Of a product's operand: its columns, or its rows, are all of the inner extent.
    enum class Role : std::uint8_t { cells, left, right } role = Role::cells;
  };
  struct Output {
    TermId term;
    std::uint64_t sources;  ///< Bit i: it is computed from input i.
  };

  Layout domain;
  kernels::Program program{};
  std::vector<std::uint64_t> scalars{};
  std::vector<Input> inputs{};
  std::vector<Output> outputs{};
  Index inner = 0;  ///< Of its product, if it has one.
};

/// The cells that a kernel for `sink` runs over. For a column that comes from row reductions, those
/// are the rows that are reduced.
Layout domain_of(const Plan& plan, TermId sink);

/// Builds one fused program from the terms that have no blocks yet.
class Fuser {
 public:
  Fuser(const Plan& plan, const Layout& domain) : plan_(&plan), fusion_{domain} {}

  /// Adds a term as an output. If it cannot, this is spoiled, and it names a term to store first:
  /// one that has no place in this domain, or the largest part that did fit in a kernel.
  [[nodiscard]] std::optional<TermId> add(TermId sink);

  [[nodiscard]] const Fusion& fusion() const { return fusion_; }

 private:
  using ValueId = kernels::ValueId;

  struct Computed {
    TermId term;
    View view;
    ValueId value;
  };
  struct Notes {
    std::uint64_t sources;  ///< Bit i: it is computed from input i.
    std::optional<ValueId> spread{};
  };

  ValueId visit(TermId id, View view);
  ValueId visit(Edge edge, View view);
  ValueId compute(TermId id, const View& view);
  [[nodiscard]] bool can_multiply(const Term& product, const View& view) const;
  ValueId multiply(const Term& product, const View& view);
  ValueId map(const Term& term, const View& view);
  ValueId reduce_row(TermId id, const View& view);
  ValueId spread(ValueId value);
  ValueId emit(const kernels::Instruction& instruction, std::uint64_t sources = 0);
  std::uint16_t scalar(std::uint64_t bits);
  [[nodiscard]] int height(TermId id);
  [[nodiscard]] const kernels::Instruction& at(ValueId value) const {
    return fusion_.program.instructions[value];
  }

  const Plan* plan_;
  Fusion fusion_;
  std::vector<Computed> values_;                 ///< About as few as a program's instructions.
  std::vector<Notes> notes_;                     ///< For each instruction.
  std::vector<std::pair<TermId, int>> heights_;  ///< Sorted. They mostly come in that order.
  std::optional<TermId> obstacle_;
  TermId tallest_ = 0;  ///< Of the terms that have been computed in full.
  int tallest_height_ = 0;
};

}  // namespace spillway::runtime
