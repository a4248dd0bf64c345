#include "runtime/nd/dtypes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "kernels/types/dispatch.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway {
namespace {

using kernels::size_of;
using runtime::nd::kind_of;

#define SPILLWAY_NAME(name, ...) std::string_view(#name),
constexpr std::array type_names{SPILLWAY_ELEMENT_TYPES(SPILLWAY_NAME)};
#undef SPILLWAY_NAME

void check_exists(DType type) {
  if (static_cast<std::size_t>(type) < type_names.size()) return;
  throw ArgumentError{fmt::format("{} is no DType", static_cast<int>(type))};
}

/// The largest number, the gap above 1, and the smallest normal number.
template <Floating T>
std::array<double, 3> limits_of() {
  if constexpr (Real<T>) {
    using Limits = std::numeric_limits<T>;
    return {Limits::max(), Limits::epsilon(), Limits::min()};
  } else {
    const auto value = [](int bits) -> double { return kernels::from_bits<T>(bits); };
    const int infinity = T(INFINITY).bits;
    return {value(infinity - 1), value(T(1).bits + 1) - 1, value(infinity & -infinity)};
  }
}

/// The narrowest of a kind with so many bytes, or else `float64`.
DType narrowest(DTypeKind kind, std::size_t size_bytes) {
  for (const DType type :
       {DType::int16, DType::float16, DType::int32, DType::float32, DType::int64}) {
    if (kind_of(type) == kind && size_of(type) >= size_bytes) return type;
  }
  return DType::float64;
}

}  // namespace

DTypeInfo info_of(DType type) {
  const DTypeKind kind = kind_of(type);
  const std::string_view name =
      type == DType::boolean ? "bool" : type_names.at(static_cast<std::size_t>(type));
  return kernels::with_any_type(type, [&]<class T>(T) -> DTypeInfo {
    if constexpr (Floating<T>) {
      const auto [highest, epsilon, smallest] = limits_of<T>();
      return {name, kind, sizeof(T), -highest, highest, epsilon, smallest};
    } else {
      using Limits = std::numeric_limits<T>;
      return {name, kind, sizeof(T), Limits::min(), Limits::max(), 0, 0};
    }
  });
}

DType result_type(DType first, DType second) {
  if (std::pair(kind_of(first), size_of(first)) < std::pair(kind_of(second), size_of(second))) {
    std::swap(first, second);
  }
  if (first == second || second == DType::boolean || size_of(first) > size_of(second)) return first;
  return narrowest(kind_of(first), 2 * size_of(second));
}

DType result_type(DType type, Scalar number) {
  const DType own = runtime::nd::own_type(number);
  const bool is_higher = kind_of(type) == DTypeKind::boolean ||
                         (own == DType::float64 && kind_of(type) != DTypeKind::real);
  return is_higher ? own : type;
}

bool can_cast(DType from, DType to) { return result_type(from, to) == to; }

}  // namespace spillway

namespace spillway::runtime::nd {
namespace {

std::string text_of_number(const Scalar& number) {
  return std::visit([](auto value) { return fmt::format("{}", value); }, number.value);
}

}  // namespace

DType own_type(const Scalar& number) {
  return std::visit([]<class T>(T) { return dtype_of<T>; }, number.value);
}

bool fits(const Scalar& number, DType type) {
  check_exists(type);
  return kernels::with_any_type(type, [&]<class T>(T) {
    if constexpr (Floating<T> || std::same_as<T, bool>) {
      return true;
    } else {
      using Limits = std::numeric_limits<T>;
      return std::visit(
          []<class Given>(Given value) {
            if constexpr (std::floating_point<Given>) {
              return std::trunc(value) >= Limits::min() && value < std::ldexp(1, Limits::digits);
            } else {
              return std::in_range<T>(+value);
            }
          },
          number.value);
    }
  });
}

double as_double(const Scalar& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number.value);
}

std::uint64_t checked_bits(std::string_view operation, const Scalar& number, DType type) {
  if (!fits(number, type)) {
    throw ArgumentError{fmt::format("{}: {} is out of range for {}", operation,
                                    text_of_number(number), info_of(type).name)};
  }
  return kernels::with_any_type(type, [&]<class T>(T) {
    return std::visit([](auto value) { return detail::to_bits(kernels::convert<T>(value)); },
                      number.value);
  });
}

DTypeKind kind_of(DType type) {
  check_exists(type);
  switch (kernels::kind_of(type)) {
    case kernels::TypeKind::boolean: return DTypeKind::boolean;
    case kernels::TypeKind::natural: return DTypeKind::unsigned_integer;
    case kernels::TypeKind::integer: return DTypeKind::signed_integer;
    case kernels::TypeKind::real: break;
  }
  return DTypeKind::real;
}

bool is_integer(DType type) { return type != DType::boolean && !kernels::is_real_type(type); }

DType real_type(DType type) {
  return kernels::is_real_type(type) ? type : result_type(type, DType::float16);
}

DType real_or_double(DType type) { return kernels::is_real_type(type) ? type : DType::float64; }

DType common_type(const ArrayOrScalar& a, const ArrayOrScalar& b) {
  if (a.number && b.number) return result_type(own_type(*a.number), *b.number);
  if (a.number) return result_type(b.array.dtype(), *a.number);
  return b.number ? result_type(a.array.dtype(), *b.number)
                  : result_type(a.array.dtype(), b.array.dtype());
}

std::string describe(const ArrayOrScalar& operand) {
  return operand.number ? "the number " + text_of_number(*operand.number) : describe(operand.array);
}

const Array& leading_array(std::string_view operation, const ArrayOrScalar& a,
                           const ArrayOrScalar& b) {
  if (a.number && b.number) {
    throw ArgumentError{
        fmt::format("{}: both operands are numbers; one must be an array", operation)};
  }
  const Array& first = a.number ? b.array : a.array;
  check_together(operation, first, b.number ? first : b.array);
  return first;
}

Array as_array(std::string_view operation, ArrayOrScalar operand, DType type,
               const EnginePtr& engine) {
  if (operand.number) {
    return wrap(operation,
                {make_number(engine, type, checked_bits(operation, *operand.number, type)), {}});
  }
  return operand.array.dtype() == type ? std::move(operand.array) : operand.array.cast(type);
}

}  // namespace spillway::runtime::nd
