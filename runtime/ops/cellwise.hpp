// Constants, row numbers and functions of cells. Like every function in this folder that makes a
// node, these launch nothing, and take arguments that have been checked, except that extents must
// still fit together.
#pragma once

#include <vector>

#include "runtime/lowering/forms.hpp"

namespace spillway::runtime {

class Constant final : public FusedOp {
 public:
  explicit Constant(std::uint64_t value) : bits(value) {}

  [[nodiscard]] std::string_view name() const override { return "constant"; }
  void describe(Key& key) const override { key.add(bits); }
  [[nodiscard]] std::uint16_t fuse(Fuser& fuser, TermId term, const View& view) const override;

  const std::uint64_t bits;
};

/// A function of cells, with broadcasting.
class Map final : public FusedOp {
 public:
  explicit Map(Operation function) : operation(function) {}
  /// The one for a function, which lives for ever.
  [[nodiscard]] static OpPtr of(Operation operation);

  [[nodiscard]] std::string_view name() const override;
  void describe(Key& key) const override { key.add_compiled(operation); }
  [[nodiscard]] double work() const override;
  [[nodiscard]] std::uint16_t fuse(Fuser& fuser, TermId term, const View& view) const override;

  const Operation operation;
};

Handle make_constant(const EnginePtr& engine, ElementType type, const Layout& layout,
                     std::uint64_t bits);
Handle make_number(const EnginePtr& engine, ElementType type, std::uint64_t bits);
/// A column of its row numbers.
Handle make_iota(const EnginePtr& engine, Index rows);
/// @throws ShapeError unless their shapes fit together.
void check_broadcast(std::string_view operation, const std::vector<Handle>& inputs);
/// The inputs have one type, and the result is converted to `type`. Transposes move outwards.
Handle make_map(Operation operation, ElementType type, std::vector<Handle> inputs);
/// Repeats a matrix along its sides of one cell.
Handle make_broadcast(Handle matrix, Index rows, Index cols);
Handle make_cast(Handle matrix, ElementType type);
/// 1 where a cell is not zero, and else 0, in its own type.
Handle make_flags(Handle matrix);
Handle make_where(Handle condition, Handle if_true, Handle if_false);
/// `pow` with a number, which is given in the representation of the base's real type. A few small
/// exponents take products, a quotient and a square root instead, with the same special values.
Handle make_power(Handle base, std::uint64_t exponent_bits);
/// 1 on the diagonal, as `Index`.
Handle make_diagonal_mask(const EnginePtr& engine, Index n);
/// `value`, exactly, in the representation of `type`.
std::uint64_t bits_of(ElementType type, double value);

// Shorthands, whose results have the type of their first operand.
Handle number_like(const Handle& matrix, double value);
Handle index_number(const EnginePtr& engine, Index value);
Handle apply(Operation operation, Handle matrix);
Handle apply(Operation operation, Handle left, Handle right);

}  // namespace spillway::runtime
