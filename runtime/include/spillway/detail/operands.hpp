// Which mixes of matrices and numbers the cell-wise operations accept. Not for use by programs.
#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>
#include <spillway/detail/untyped.hpp>
#include <string>
#include <type_traits>
#include <utility>

namespace spillway {

template <Element T>
class Matrix;

namespace detail {

template <class M>
inline constexpr bool is_matrix = false;
template <class T>
inline constexpr bool is_matrix<Matrix<T>> = true;

template <class S>
concept Fraction = std::floating_point<S> || Floating<S>;

template <class S, class M>
concept ScalarFor =
    is_matrix<M> && (std::integral<S> || (Fraction<S> && Floating<typename M::value_type>));

template <class M>
concept WholeMatrix = is_matrix<M> && std::integral<typename M::value_type>;

template <class A, class B>
concept Operands = (is_matrix<A> && std::same_as<A, B>) || ScalarFor<A, B> || ScalarFor<B, A>;

template <class A, class B>
  requires Operands<A, B>
using Result = std::conditional_t<is_matrix<A>, A, B>;

template <class A, class B>
  requires Floating<typename Result<A, B>::value_type>
using RealResult = Result<A, B>;

template <class A, class B>
concept MixedMatrices = is_matrix<A> && is_matrix<B> && !std::same_as<A, B>;

/// Operands that a `cast` would reconcile. A deleted overload takes them, so that the compiler
/// shows that one, and not every other that has its name.
template <class A, class B>
concept MixedOperands =
    MixedMatrices<A, B> || (WholeMatrix<A> && Fraction<B>) || (Fraction<A> && WholeMatrix<B>);

/// What such an overload returns. Its name is the compiler's message.
struct ElementTypesDifferSoCastOneFirst {};
using MustCast = ElementTypesDifferSoCastOneFirst;

/// The cells that hold two numbers: of their common type, or `Otherwise` for integers such as 1.
template <class A, class B, class Otherwise>
  requires std::is_arithmetic_v<A> && std::is_arithmetic_v<B>
using CellsFor = std::conditional_t<OneOf<std::common_type_t<A, B>, float, double, Index>,
                                    std::common_type_t<A, B>, Otherwise>;

/// The cells of sums and products of many `T`: whole numbers get 64 bits.
template <class T>
using Total = std::conditional_t<
    Floating<T>, T,
    std::conditional_t<std::is_unsigned_v<T> && !std::same_as<T, bool>, std::uint64_t, Index>>;

/// A 1 x 1 matrix of the runtime and the element type of `peer`.
SPILLWAY_API Handle number_beside(const char* operation, const Handle& peer, std::uint64_t bits);

/// Moves between a matrix and its handle.
struct Access {
  template <class T>
  static const Handle& peek(const Matrix<T>& matrix) {
    return matrix.handle_;
  }
  template <class T>
  static Handle& open(Matrix<T>& matrix) {
    return matrix.handle_;
  }
  // Taking the handle tells the planner that the program no longer holds a temporary.
  template <class T>
  static Handle take(Matrix<T>& matrix) {
    return std::move(matrix.handle_);
  }
  template <class T>
  static Matrix<T> wrap(Handle handle) {
    Matrix<T> matrix;
    matrix.handle_ = std::move(handle);
    return matrix;
  }
};

template <Element T>
std::uint64_t to_bits(T value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <Element T, class A>
Operand to_operand(A& argument) {
  if constexpr (is_matrix<A>) {
    return {Access::take(argument)};
  } else {
    if constexpr (std::integral<T>) {
      if (std::cmp_less(+argument, +std::numeric_limits<T>::min()) ||
          std::cmp_greater(+argument, +std::numeric_limits<T>::max())) {
        throw_number_out_of_range(std::to_string(+argument), element_type<T>);
      }
    }
    return {{}, true, to_bits(static_cast<T>(argument))};
  }
}

template <class A, class B>
Result<A, B> combine(Operation operation, A& a, B& b) {
  using T = typename Result<A, B>::value_type;
  return Access::wrap<T>(binary(operation, to_operand<T>(a), to_operand<T>(b)));
}

}  // namespace detail
}  // namespace spillway
