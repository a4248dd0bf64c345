#pragma once

#include <functional>
#include <vector>

#include "runtime/ops/nn/operands.hpp"

namespace spillway::runtime::layers {

/// A batch cut into full-width panels of rows, with a task for each.
class Panels {
 public:
  /// The kernel for a panel of so many rows.
  using CallFor = std::function<device::Call(int rows)>;

  struct Operand {
    Handle matrix;
    bool batched = true;
  };

  struct Results {
    std::vector<Handle> batched;
    BlockPtr sum{};
  };

  /// Evaluates the operands, which are the tasks' inputs in that order. Each task gets its own rows
  /// of the `batched` ones, and the others whole. The first is batched, and has rows. `widest` is
  /// the most cells that an example has in any operand or result.
  Panels(const Entry& entry, const std::vector<Operand>& operands, Index widest);

  /// Queues the tasks. Their outputs are their rows of a result of each of `widths`, and then, if
  /// `summed_cells` is not 0, their term of a sum.
  [[nodiscard]] Results run(const CallFor& call_for, const std::vector<Index>& widths,
                            Index summed_cells = 0) const;

 private:
  EnginePtr engine_;
  ElementType type_;
  Cuts cuts_;
  std::vector<std::function<BlockPtr(Span, Step&)>> inputs_;
};

/// All of a matrix that has cells, in one row-major block.
BlockPtr whole_block(const Handle& matrix);

/// The matrix whose row-major cells lie in `block` from `offset` on.
Handle unpack(const Entry& entry, const BlockPtr& block, Index offset, Index rows, Index cols);

}  // namespace spillway::runtime::layers
