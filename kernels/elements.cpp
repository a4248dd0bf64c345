#include "kernels/elements.hpp"

#include <array>

#include "kernels/dispatch.hpp"

namespace spillway::kernels {

std::size_t state_bytes(PartKind kind) {
  return with_reducer(kind, []<class R>(R) { return sizeof(typename R::State); });
}

std::string_view name_of(ElementType type) {
  constexpr std::array names{"float", "double", "Index"};
  return names.at(static_cast<std::size_t>(type));
}

std::string_view name_of(Operation operation) {
  // clang-format off
  static constexpr auto names = std::to_array<std::string_view>({
      "negate", "abs", "sign", "round", "floor", "ceil", "sqrt", "exp", "expm1", "log", "log1p",
      "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "sigmoid", "is_nan",
      "add", "subtract", "multiply", "divide", "pow", "mod", "floor_div", "minimum", "maximum",
      "less", "less_equal", "greater", "greater_equal", "equal", "not_equal",
      "where", "below", "cast", "uniform", "normal"});
  // clang-format on
  static_assert(names.size() == static_cast<std::size_t>(Operation::normal) + 1);
  return names.at(static_cast<std::size_t>(operation));
}

std::string_view name_of(Reduction reduction) {
  constexpr std::array names{"sum", "prod", "mean", "var", "min", "max", "argmin", "argmax"};
  return names.at(static_cast<std::size_t>(reduction));
}

}  // namespace spillway::kernels
