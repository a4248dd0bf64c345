// Element types as values, and how they combine.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <spillway/detail/untyped.hpp>
#include <string_view>
#include <type_traits>
#include <variant>

namespace spillway {

/// `boolean`, `int8` to `int64`, `uint8` to `uint64`, `float16`, `bfloat16`, `float32` and
/// `float64`.
using DType = detail::ElementType;

template <Element T>
inline constexpr DType dtype_of = detail::element_type<T>;

/// In the order in which they promote.
enum class DTypeKind : std::uint8_t { boolean, unsigned_integer, signed_integer, real };

/// A number beside arrays. It takes their type unless its kind is higher, as Python's do in
/// NumPy 2.
struct Scalar {
  // NOLINTBEGIN(google-explicit-constructor): it stands for any number
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Scalar(Number number) {
    if constexpr (std::floating_point<Number>) {
      value = static_cast<double>(number);
    } else if constexpr (std::same_as<Number, bool>) {
      value = number;
    } else if (static_cast<Index>(number) < 0 && number > 0) {
      value = static_cast<std::uint64_t>(number);
    } else {
      value = static_cast<Index>(number);
    }
  }
  // NOLINTEND(google-explicit-constructor)

  /// Unsigned only beyond `Index`.
  std::variant<bool, Index, std::uint64_t, double> value;
};

struct DTypeInfo {
  std::string_view name;  ///< NumPy's, such as "float32" or "bool".
  DTypeKind kind;
  std::size_t size_bytes;
  Scalar lowest, highest;  ///< Finite.
  /// Of a real type, the gap above 1 and the smallest normal number. Otherwise 0.
  double epsilon, smallest_normal;
};

[[nodiscard]] SPILLWAY_API DTypeInfo info_of(DType type);

/// The type of arithmetic on both: that of the Python Array API standard, and of NumPy 2 where that
/// is silent. `bfloat16` counts as `float16` does, and the two together give `float32`.
[[nodiscard]] SPILLWAY_API DType result_type(DType first, DType second);
[[nodiscard]] SPILLWAY_API DType result_type(DType type, Scalar number);

/// Whether `from` promotes to `to`.
[[nodiscard]] SPILLWAY_API bool can_cast(DType from, DType to);

}  // namespace spillway
