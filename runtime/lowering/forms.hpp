// The classes that operations derive from: one for each way of giving cells.
#pragma once

#include <stdexcept>

#include "runtime/graph/build.hpp"
#include "runtime/lowering/builder.hpp"

namespace spillway::runtime {

/// It overrides `lower`, and is stored. That suits any operation.
class WholeOp : public Op {
 public:
  [[nodiscard]] Form form() const final { return Form::whole; }

 private:
  Tile make(const Operands& /*operands*/, const Rect& /*rect*/, Step& /*step*/) const final {
    throw std::logic_error("a whole operation was asked for a rectangle");
  }
  std::uint16_t fuse(Fuser& /*fuser*/, TermId /*term*/, const View& /*view*/) const final {
    throw std::logic_error("a whole operation was asked to fuse");
  }
};

/// It overrides `make`, so the planner need not store it.
class BlockOp : public Op {
 public:
  [[nodiscard]] Form form() const override { return Form::blocks; }
  /// Makes each block.
  [[nodiscard]] BlockTable lower(Builder& builder) const override;
  /// Loads it.
  [[nodiscard]] std::uint16_t fuse(Fuser& fuser, TermId term, const View& view) const override;
};

/// It overrides `fuse`, and only fused kernels compute it.
class FusedOp : public Op {
 public:
  [[nodiscard]] Form form() const override { return Form::cells; }

 private:
  BlockTable lower(Builder& /*builder*/) const final {
    throw std::logic_error("a fused operation was asked for tasks");
  }
  Tile make(const Operands& /*operands*/, const Rect& /*rect*/, Step& /*step*/) const final {
    throw std::logic_error("a fused operation was asked for tasks");
  }
};

}  // namespace spillway::runtime
