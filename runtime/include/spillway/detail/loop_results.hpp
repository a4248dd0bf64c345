// What the body of a `parfor_map` may return. Not for use by programs.
#pragma once

#include <spillway/detail/operands.hpp>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace spillway::detail {

template <class M>
inline constexpr bool is_loop_result = std::is_arithmetic_v<M>;
template <class T>
inline constexpr bool is_loop_result<Matrix<T>> = true;
template <class... M>
inline constexpr bool is_loop_result<std::tuple<M...>> =
    std::conjunction_v<std::bool_constant<is_loop_result<M>>...>;
template <class A, class B>
inline constexpr bool is_loop_result<std::pair<A, B>> = is_loop_result<std::tuple<A, B>>;

template <class M>
void collect_matrices(const M& result, std::vector<const Handle*>& matrices) {
  if constexpr (is_matrix<M>) {
    if (Access::peek(result).node) matrices.push_back(&Access::peek(result));
  } else if constexpr (!std::is_arithmetic_v<M>) {
    std::apply([&](const auto&... part) { (collect_matrices(part, matrices), ...); }, result);
  }
}

}  // namespace spillway::detail
