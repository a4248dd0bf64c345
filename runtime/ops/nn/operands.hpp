// Checking a layer's arguments, and writing its formulas.
#pragma once

#include <initializer_list>
#include <string_view>

#include "runtime/graph/iteration.hpp"
#include "runtime/ops/direct.hpp"

namespace spillway::runtime::layers {

/// One call of a layer. While it lives, work on local operands stays on this rank.
class Entry {
 public:
  /// Makes the operands dense. @throws as `check_together`.
  Entry(std::string_view name, std::initializer_list<Handle*> operands);

  /// Takes one more operand in the same way.
  void admit(Handle& operand);

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] const EnginePtr& engine() const { return engine_; }
  /// Of the first operand.
  [[nodiscard]] ElementType type() const { return type_; }

  /// @throws ShapeError, which calls the matrix `what`, unless it has these extents.
  void expect(std::string_view what, const Handle& matrix, Index rows, Index cols) const;

  [[nodiscard]] Handle number(double value) const;
  [[nodiscard]] Handle zeros(Index rows, Index cols) const;

 private:
  std::string_view name_;
  EnginePtr engine_;
  ElementType type_;
  AsideIfLocal aside_;
};

/// @throws ArgumentError unless `value` is at least `least`, and below 2^31.
void check_setting(std::string_view operation, std::string_view what, Index value, Index least);

/// The product of positive extents. @throws ShapeError unless it is below 2^31.
Index checked_cells(std::string_view operation, std::string_view what,
                    std::initializer_list<Index> extents);

// Pending cell-wise work.
inline Handle operator+(Handle a, Handle b) {
  return apply(Operation::add, std::move(a), std::move(b));
}
inline Handle operator-(Handle a, Handle b) {
  return apply(Operation::subtract, std::move(a), std::move(b));
}
inline Handle operator*(Handle a, Handle b) {
  return apply(Operation::multiply, std::move(a), std::move(b));
}
inline Handle operator/(Handle a, Handle b) {
  return apply(Operation::divide, std::move(a), std::move(b));
}
inline Handle map_cells(Operation operation, Handle matrix) {
  const ElementType type = matrix.node->type();
  return make_map(operation, type, {std::move(matrix)});
}

}  // namespace spillway::runtime::layers
