// Facts about element types and reductions.
#pragma once

#include <array>
#include <cstddef>
#include <spillway/detail/operations.hpp>
#include <string_view>

namespace spillway::kernels {

using detail::ElementType;
using detail::Operation;
using detail::Reduction;

/// A `natural` number is an unsigned one.
enum class TypeKind : unsigned char { boolean, natural, integer, real };

struct TypeFacts {
  std::string_view name;
  std::size_t size_bytes;
  TypeKind kind;
  ElementType arithmetic, running;
};

#define SPILLWAY_FACTS(tag, Cell, name, kind, arithmetic, running) \
  TypeFacts{name, sizeof(Cell), TypeKind::kind, ElementType::arithmetic, ElementType::running},
inline constexpr std::array type_table{SPILLWAY_ELEMENT_TYPES(SPILLWAY_FACTS)};
#undef SPILLWAY_FACTS

constexpr const TypeFacts& facts_of(ElementType type) {
  return type_table[static_cast<std::size_t>(type)];
}
constexpr std::size_t size_of(ElementType type) { return facts_of(type).size_bytes; }
constexpr TypeKind kind_of(ElementType type) { return facts_of(type).kind; }
constexpr bool is_real_type(ElementType type) { return kind_of(type) == TypeKind::real; }
/// Whether every kernel takes it. The others are only moved, and converted in fused kernels.
constexpr bool is_working_type(ElementType type) { return type <= ElementType::int64; }
/// The type in which cell-wise functions of it are worked out.
constexpr ElementType arithmetic_type(ElementType cells) { return facts_of(cells).arithmetic; }
/// That of a sum or a product of many cells: whole numbers get 64 bits.
constexpr ElementType total_type(ElementType cells) {
  if (is_real_type(cells)) return cells;
  return kind_of(cells) == TypeKind::natural ? ElementType::uint64 : ElementType::int64;
}
/// The type in which sums run.
constexpr ElementType running_type(ElementType cells) { return facts_of(cells).running; }

/// Whether the partial results carry an exponent of their own.
constexpr bool is_scaled(Reduction reduction, ElementType cells) {
  return reduction == Reduction::prod && is_real_type(cells);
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

  friend bool operator==(PartKind a, PartKind b) {
    return a.reduction == b.reduction && a.type == b.type && a.plain_cells == b.plain_cells;
  }
};

/// Bytes of a partial result, per cell of the final one.
std::size_t state_bytes(PartKind kind);

/// As spelled in source code.
constexpr std::string_view name_of(ElementType type) { return facts_of(type).name; }
std::string_view name_of(Reduction reduction);

}  // namespace spillway::kernels
