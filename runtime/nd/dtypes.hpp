#pragma once

#include <spillway/array/dtype.hpp>
#include <string>

#include "runtime/nd/shaped.hpp"

namespace spillway::runtime::nd {

/// `bool`, `int64` or `float64`; `uint64` for a number beyond `int64`.
[[nodiscard]] DType own_type(const Scalar& number);
/// Whether it is in the range of a whole type. Any number fits a real one.
[[nodiscard]] bool fits(const Scalar& number, DType type);
[[nodiscard]] double as_double(const Scalar& number);
/// As cells of a type. @throws ArgumentError unless it fits.
[[nodiscard]] std::uint64_t checked_bits(std::string_view operation, const Scalar& number,
                                         DType type);

[[nodiscard]] DTypeKind kind_of(DType type);
[[nodiscard]] bool is_integer(DType type);
/// The narrowest real type to which it promotes.
[[nodiscard]] DType real_type(DType type);
/// A real type itself, and otherwise `float64`.
[[nodiscard]] DType real_or_double(DType type);

/// Of two operands. Two numbers count as arrays of their own types.
[[nodiscard]] DType common_type(const ArrayOrScalar& a, const ArrayOrScalar& b);
/// For messages.
[[nodiscard]] std::string describe(const ArrayOrScalar& operand);
/// The first of two that is an array. @throws ArgumentError if neither is, or as `check_together`.
[[nodiscard]] const Array& leading_array(std::string_view operation, const ArrayOrScalar& a,
                                         const ArrayOrScalar& b);
/// An array, cast to `type`, or a number as one with no axes.
[[nodiscard]] Array as_array(std::string_view operation, ArrayOrScalar operand, DType type,
                             const EnginePtr& engine);

}  // namespace spillway::runtime::nd
