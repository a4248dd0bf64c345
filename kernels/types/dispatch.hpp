// From run-time tags to compile-time types.
#pragma once

#include <stdexcept>
#include <type_traits>

#include "kernels/types/elements.hpp"
#include "kernels/types/reducers.hpp"

namespace spillway::kernels {

#define SPILLWAY_VISIT(name, Cell, ...) \
  case ElementType::name: return visit(static_cast<Cell>(0));

/// Calls `visit` with a value of the type.
template <class Visit>
auto with_any_type(ElementType type, Visit visit) {
  switch (type) { SPILLWAY_ELEMENT_TYPES(SPILLWAY_VISIT) }
  throw std::logic_error{"no such element type"};
}

/// The same for a working type.
template <class Visit>
auto with_type(ElementType type, Visit visit) {
  switch (type) {
    SPILLWAY_WORKING_TYPES(SPILLWAY_VISIT)
    default: throw std::logic_error{"these cells must first be converted to a working type"};
  }
}
#undef SPILLWAY_VISIT

/// The same for a type that the caller knows to be real.
template <class Visit>
auto with_real_type(ElementType type, Visit visit) {
  using Result = decltype(visit(double{}));
  return with_type(type, [&](auto cell) -> Result {
    if constexpr (is_real<decltype(cell)>) {
      return visit(cell);
    } else {
      throw std::logic_error{"this needs real cells"};
    }
  });
}

/// The one of a vendor's two routines or constants that is for `T`.
template <class T, class Single, class Double>
constexpr auto for_type([[maybe_unused]] Single single, [[maybe_unused]] Double twice) {
  if constexpr (std::is_same_v<T, float>) {
    return single;
  } else {
    static_assert(std::is_same_v<T, double>, "there is none for this type");
    return twice;
  }
}

template <std::size_t Size>
struct Unsigned;
template <>
struct Unsigned<1> {
  using Type = unsigned char;
};
template <>
struct Unsigned<2> {
  using Type = unsigned short;
};
template <>
struct Unsigned<4> {
  using Type = unsigned;
};
template <>
struct Unsigned<8> {
  using Type = Word;
};

/// The unsigned number of a cell's size, as which code that only moves cells takes them.
template <class T>
using BitsOf = typename Unsigned<sizeof(T)>::Type;

/// Calls `visit` with such a number for any type.
template <class Visit>
auto with_bits(ElementType type, Visit visit) {
  switch (size_of(type)) {
    case 1: return visit(Unsigned<1>::Type{});
    case 2: return visit(Unsigned<2>::Type{});
    case 4: return visit(Unsigned<4>::Type{});
    default: return visit(Unsigned<8>::Type{});
  }
}

/// Calls `visit` with the reducer for cells of the type.
template <class Visit>
auto with_reducer(Reduction reduction, ElementType type, Visit visit) {
  return with_type(type, [&](auto cell) {
    using T = decltype(cell);
    if constexpr (is_real<T>) {
      if (reduction == Reduction::mean) return visit(Reducer<Reduction::mean, T>{});
      if (reduction == Reduction::var) return visit(Reducer<Reduction::var, T>{});
      if (reduction == Reduction::exp_tail) return visit(Reducer<Reduction::exp_tail, T>{});
    }
    switch (reduction) {
      case Reduction::sum: return visit(Reducer<Reduction::sum, T>{});
      case Reduction::prod: return visit(Reducer<Reduction::prod, T>{});
      case Reduction::min: return visit(Reducer<Reduction::min, T>{});
      case Reduction::max: return visit(Reducer<Reduction::max, T>{});
      case Reduction::argmin: return visit(Reducer<Reduction::argmin, T>{});
      case Reduction::argmax: return visit(Reducer<Reduction::argmax, T>{});
      default: throw std::logic_error{"this reduction needs real cells"};
    }
  });
}

template <class Visit>
auto with_reducer(PartKind kind, Visit visit) {
  return with_type(kind.type, [&](auto cell) {
    using T = decltype(cell);
    // Plain cells differ from a sum's states only where it runs in a wider type.
    if constexpr (!std::is_same_v<Running<T>, T>) {
      if (kind.plain_cells) return visit(CellSum<T>{});
    }
    return with_reducer(kind.reduction, kind.type, visit);
  });
}

/// The same for code that only merges states, which includes those of products.
template <class Visit>
auto with_merger(PartKind kind, Visit visit) {
  if (kind.reduction != Reduction::soft_mean) return with_reducer(kind, visit);
  return with_real_type(kind.type, [&](auto cell) { return visit(SoftMean<decltype(cell)>{}); });
}

}  // namespace spillway::kernels
