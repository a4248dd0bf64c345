// A fused kernel as a schedule holds it: a program, and the terms and parameters that its inputs,
// outputs and scalars stand for in any plan with that key.
#pragma once

#include <vector>

#include "kernels/fused/program.hpp"
#include "kernels/product/method.hpp"
#include "runtime/graph/view.hpp"
#include "runtime/plan/plan.hpp"

namespace spillway::runtime {

/// The cells that a kernel runs over: the rows of one term and the columns of another.
struct Domain {
  TermId rows = 0, cols = 0;

  [[nodiscard]] Layout in(const Plan& plan) const {
    return {plan.terms[rows].layout.rows, plan.terms[cols].layout.cols};
  }
};

struct Fusion {
  /// An earlier number plus one of a term's parameters. Number 0 is zero.
  struct Number {
    Index earlier = 0;
    TermId term = 0;
    std::uint32_t parameter = 0;

    bool operator==(const Number&) const = default;
  };
  struct Load {
    Edge edge;
    View view;  ///< Its offsets are positions in `numbers`.
    /// A product's operand, or a factor, is read across all its `width` columns if it is `left`,
    /// and down as many rows if it is `right`.
    enum class Role : std::uint8_t { cells, left, right } role = Role::cells;
    Index width = 0;
  };
  struct Output {
    TermId term;
    std::uint64_t sources;  ///< Bit i: it is computed from load i.
  };

  Domain domain;
  kernels::Program program{};
  std::vector<Number> numbers{1};
  std::vector<Index> scalars{};  ///< Positions in `numbers`.
  std::vector<Load> loads{};
  std::vector<Output> outputs{};
  Index inner = 0;            ///< Of its products, if it has any.
  std::vector<int> widths{};  ///< As in `RegionProblem`.

  /// Whether it could be a tiled program with that type, and give the same bits.
  [[nodiscard]] bool suits_tiles(ElementType type) const {
    return inner == 0 || (program.tile_type() == type &&
                          (program.is_tiled || kernels::can_tile_short_product(type, inner)));
  }
};

}  // namespace spillway::runtime
