// What the body of a `parfor_map` may return. Not for use by programs.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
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
inline constexpr bool is_list = false;
template <class M>
inline constexpr bool is_list<std::vector<M>> = is_loop_result<M> && !std::is_same_v<M, bool>;

/// Where the matrices and numbers of one result lie.
struct ResultParts {
  std::vector<Handle*> matrices;
  std::vector<std::span<std::byte>> numbers;
  std::size_t length = 0;  ///< Of a result that is a list.

  template <class M>
  void add(M& result) {
    if constexpr (is_matrix<M>) {
      matrices.push_back(&Access::open(result));
    } else if constexpr (std::is_arithmetic_v<M>) {
      numbers.push_back(std::as_writable_bytes(std::span(&result, 1)));
    } else if constexpr (is_list<M>) {
      length = result.size();
      for (auto& item : result) add(item);
    } else if constexpr (requires { add_parts(*this, result); }) {
      add_parts(*this, result);
    } else {
      std::apply([this](auto&... part) { (this->add(part), ...); }, result);
    }
  }
};

/// Those of an iteration's result. A list first takes the length, if there is one.
using PartsOf = std::function<ResultParts(Index, std::optional<std::size_t> length)>;

}  // namespace spillway::detail
