// Parameters for functions whose names a program may well have used itself, such as `stddev` or
// `clip`. They match less closely than a `Matrix<T>` or a number does, so the program's own
// function wins. Not for use by programs.
#pragma once

#include <spillway/detail/operands.hpp>
#include <type_traits>
#include <utility>

namespace spillway::detail {

template <class M>
concept AnyMatrix = is_matrix<M>;

template <class M>
concept RealMatrix = is_matrix<M> && Real<typename M::value_type>;

template <class M>
concept FloatingMatrix = is_matrix<M> && Floating<typename M::value_type>;

// A function that takes any `M` is limited through these, in its result. Constraints would make it
// beat a program's own template for any type, in silence.
template <AnyMatrix M>
using CellOf = typename M::value_type;
template <RealMatrix M>
using RealCellOf = typename M::value_type;
template <class M>
using Like = Matrix<CellOf<M>>;
template <class M>
using RealLike = Matrix<RealCellOf<M>>;
template <FloatingMatrix M>
using FloatingLike = Like<M>;

/// A trailing pack of these is always empty, and makes a function lose even to such a template.
/// With GCC that fails where there are default arguments.
template <class>
concept Nothing = false;

template <AnyMatrix M>
M wrap_as(Handle handle) {
  return Access::wrap<typename M::value_type>(std::move(handle));
}

/// A matrix, or a number that is taken as one of its cells.
template <AnyMatrix M>
struct NumberOrMatrix {
  // NOLINTBEGIN(google-explicit-constructor): it stands for either
  NumberOrMatrix(M matrix) : operand{Access::take(matrix)} {}
  template <ScalarFor<M> Number>
  NumberOrMatrix(Number number) : operand(to_operand<typename M::value_type>(number)) {}
  // NOLINTEND(google-explicit-constructor)

  Operand operand;
};

/// The same, where `M` follows from another argument.
template <AnyMatrix M>
using NumberOr = std::type_identity_t<NumberOrMatrix<M>>;

}  // namespace spillway::detail
