// A fused kernel as a schedule holds it: a program, and the terms and parameters that its inputs,
// outputs and scalars stand for in any plan with that key.
#pragma once

#include <vector>

#include "kernels/fused/program.hpp"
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
    /// Of a product's operand: its columns, or its rows, are all of the inner extent.
    enum class Role : std::uint8_t { cells, left, right } role = Role::cells;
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
  Index inner = 0;  ///< Of its product, if it has one.
};

}  // namespace spillway::runtime
