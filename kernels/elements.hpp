// Facts about element types, operations and reductions.
#pragma once

#include <cstddef>
#include <spillway/detail/operations.hpp>
#include <string_view>

namespace spillway::kernels {

using detail::ElementType;
using detail::Operation;
using detail::Reduction;

constexpr std::size_t size_of(ElementType type) { return type == ElementType::float32 ? 4 : 8; }

/// The type in which sums run.
constexpr ElementType running_type(ElementType cells) {
  return cells == ElementType::int64 ? cells : ElementType::float64;
}

/// Whether the partial results carry an exponent of their own.
constexpr bool is_scaled(Reduction reduction, ElementType cells) {
  return reduction == Reduction::prod && cells != ElementType::int64;
}

constexpr int arity(Operation operation) {
  if (operation < Operation::add || operation == Operation::cast) return 1;
  return operation < Operation::where ? 2 : 3;
}

constexpr bool finds_position(Reduction reduction) {
  return reduction == Reduction::argmin || reduction == Reduction::argmax;
}

constexpr bool has_divisor(Reduction reduction) {
  return reduction == Reduction::mean || reduction == Reduction::var;
}

constexpr ElementType result_type(Reduction reduction, ElementType cells) {
  return finds_position(reduction) ? ElementType::int64 : cells;
}

/// What the partial results of a reduction hold.
struct PartKind {
  Reduction reduction = Reduction::sum;
  ElementType type = ElementType::float64;  ///< Of the cells that were reduced.
  bool plain_cells = false;                 ///< Cells to add up, rather than a reducer's states.
};

/// Bytes of a partial result, per cell of the final one.
std::size_t state_bytes(PartKind kind);

/// As spelled in source code.
std::string_view name_of(ElementType type);
std::string_view name_of(Operation operation);
std::string_view name_of(Reduction reduction);

}  // namespace spillway::kernels
