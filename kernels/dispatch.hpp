// From run-time tags to compile-time types.
#pragma once

#include <stdexcept>

#include "kernels/arithmetic/reducers.hpp"
#include "kernels/elements.hpp"

namespace spillway::kernels {

/// Calls `visit` with a value of the type.
template <class Visit>
auto with_type(ElementType type, Visit visit) {
  if (type == ElementType::float32) return visit(float{});
  if (type == ElementType::float64) return visit(double{});
  return visit(Int{});
}

/// Calls `visit` with the reducer for cells of the type.
template <class Visit>
auto with_reducer(Reduction reduction, ElementType type, Visit visit) {
  return with_type(type, [&](auto cell) {
    using T = decltype(cell);
    if constexpr (is_real<T>) {
      if (reduction == Reduction::mean) return visit(Reducer<Reduction::mean, T>{});
      if (reduction == Reduction::var) return visit(Reducer<Reduction::var, T>{});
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
  // Only for float is a sum's state wider than its cells.
  if (kind.plain_cells && kind.type == ElementType::float32) return visit(CellSum<float>{});
  return with_reducer(kind.reduction, kind.type, visit);
}

}  // namespace spillway::kernels
