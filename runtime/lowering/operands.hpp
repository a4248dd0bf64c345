// What an operation sees of the plan while it is lowered.
#pragma once

#include <vector>

#include "runtime/graph/view.hpp"
#include "runtime/lowering/step.hpp"
#include "runtime/plan/plan.hpp"

namespace spillway::runtime {

class Binding;
struct Ending;

/// An input, the way up that the operation has it. It is pulled by rectangle: cells that are not
/// stored are computed for that rectangle alone, by tasks that the step gets first.
class Input {
 public:
  Input(const Binding& binding, Edge edge);

  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }

  /// A view of a rectangle that lies in one block; of any other, a copy.
  [[nodiscard]] Tile tile(const Rect& rect, Step& step) const;
  /// A row-major block of exactly that rectangle. It is shared if there is one already.
  [[nodiscard]] BlockPtr block(const Rect& rect, Step& step) const;
  [[nodiscard]] BlockPtr block(Index index, Step& step) const {
    return block(layout_.block(index), step);
  }
  /// The parts of a rectangle that lie in each block.
  [[nodiscard]] std::vector<Piece> pieces(const Rect& rect, Step& step) const;
  [[nodiscard]] bool spans_blocks(const Rect& rect) const {
    return layout_.block(layout_.find(rect)).overlap(rect) != rect;
  }
  /// Of an input of `Form::whole`.
  [[nodiscard]] const BlockTable& stored_blocks() const;
  /// Whether every block that is pulled from it is new.
  [[nodiscard]] bool is_computed() const;

  /// Whether a fused kernel can compute that rectangle straight into a part of a block.
  [[nodiscard]] bool can_write(const Rect& rect) const;
  /// Adds that task, which leaves the block's other cells as they are.
  scheduler::Task& write(const Rect& rect, const Tile& to, Step& step) const;
  /// Whether that task would read blocks of another input.
  [[nodiscard]] bool loads(const Input& other) const;

  /// Whether it is made by a tiled product's kernel, which `end` would run.
  [[nodiscard]] bool comes_in_tiles() const;
  /// See ending.hpp.
  void end(const Rect& rect, Ending ending, Step& step) const;

 private:
  const Binding* binding_;
  Edge edge_;
  ElementType type_;
  Layout layout_;
};

/// An operation's inputs, and the type and the cuts of its result.
class Operands {
 public:
  Operands(const Binding& binding, TermId id) : binding_(&binding), id_(id) {}

  [[nodiscard]] Engine& engine() const;
  [[nodiscard]] ElementType type() const;
  [[nodiscard]] const Layout& layout() const;
  [[nodiscard]] std::size_t input_count() const;
  [[nodiscard]] Input input(std::size_t index) const;

 protected:
  [[nodiscard]] const Binding& binding() const { return *binding_; }
  [[nodiscard]] TermId id() const { return id_; }

 private:
  const Binding* binding_;
  TermId id_;
};

}  // namespace spillway::runtime
