// Checking a layer's arguments, and writing its formulas.
#pragma once

#include <initializer_list>
#include <string_view>

#include "runtime/graph/iteration.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::runtime::layers {

/// One call of a layer.
class Entry {
 public:
  Entry(std::string_view name, const Node& first)
      : name_(name), engine_(first.engine()), type_(first.type()) {}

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
};

/// As `call`, with operands that are made dense for `build`, which gets an `Entry`. Those from
/// `first_optional` on may hold nothing.
template <class Build>
auto call_layer(const char* name, std::initializer_list<Handle*> operands, Start start,
                const Build& build, std::size_t first_optional = SIZE_MAX) {
  std::vector<const Handle*> given;
  for (std::size_t i = 0; const Handle* operand : operands) {
    if (i++ < first_optional || operand->node) given.push_back(operand);
  }
  return call(name, given, start, [&] {
    for (Handle* operand : operands) *operand = sparse::as_dense(std::move(*operand));
    return build(Entry(name, *given[0]->node));
  });
}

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

}  // namespace spillway::runtime::layers
