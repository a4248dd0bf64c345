// Which type each function of cells is worked out in. Their values are in the table of functions.
#include "runtime/ops/cellwise.hpp"

#include <fmt/format.h>

#include <numbers>
#include <utility>

#include "kernels/types/functions.hpp"
#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/mapping.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

using detail::Handle;
using detail::Operation;

const char* call_name(Operation operation) { return kernels::name_of(operation).data(); }

/// Two operands of one call, and their promoted type.
class Pair {
 public:
  Pair(const char* name, ArrayOrScalar first, ArrayOrScalar second)
      : name_(name),
        a_(std::move(first)),
        b_(std::move(second)),
        engine_(matrix_in(name, leading_array(name, a_, b_)).node->engine()),
        type_(common_type(a_, b_)) {}

  [[nodiscard]] DType type() const { return type_; }
  /// The same, but masks count as small numbers.
  [[nodiscard]] DType number_type() const { return type_ == DType::boolean ? DType::int8 : type_; }
  /// The narrowest real type that holds each. Their promoted type may need a wider one.
  [[nodiscard]] DType narrowest_real() const {
    if (a_.number || b_.number || !is_integer(a_.array.dtype()) || !is_integer(b_.array.dtype())) {
      return real_type(type_);
    }
    return result_type(real_type(a_.array.dtype()), real_type(b_.array.dtype()));
  }

  /// Gives up the operands.
  [[nodiscard]] std::vector<Array> as(DType type) {
    return list_of_arrays(as_array(name_, std::move(a_), type, engine_),
                          as_array(name_, std::move(b_), type, engine_));
  }

  [[nodiscard]] Array apply(Operation operation, DType type, std::optional<DType> result = {}) {
    return map_cells(name_, as(type), [&](std::vector<Handle> cells) {
      return runtime::make_map(operation, result.value_or(type), std::move(cells));
    });
  }

  [[noreturn]] void refuse(std::string_view why) const {
    throw ArgumentError{fmt::format("{}: {} and {} promote to {}, {}", name_, describe(a_),
                                    describe(b_), info_of(type_).name, why)};
  }

 private:
  const char* name_;
  ArrayOrScalar a_, b_;
  runtime::EnginePtr engine_;
  DType type_;
};

Array promoted(Operation operation, ArrayOrScalar a, ArrayOrScalar b) {
  Pair pair(call_name(operation), std::move(a), std::move(b));
  if (operation == Operation::subtract && pair.type() == DType::boolean) {
    pair.refuse("which has no differences; use ^");
  }
  return pair.apply(operation, pair.type());
}

Array of_numbers(Operation operation, ArrayOrScalar a, ArrayOrScalar b) {
  Pair pair(call_name(operation), std::move(a), std::move(b));
  return pair.apply(operation, pair.number_type());
}

Array of_reals(Operation operation, ArrayOrScalar a, ArrayOrScalar b) {
  Pair pair(call_name(operation), std::move(a), std::move(b));
  return pair.apply(operation, operation == Operation::divide ? real_or_double(pair.type())
                                                              : pair.narrowest_real());
}

Array of_bits(Operation operation, ArrayOrScalar a, ArrayOrScalar b) {
  Pair pair(call_name(operation), std::move(a), std::move(b));
  if (kernels::is_real_type(pair.type())) pair.refuse("but it needs integers or masks");
  const bool shifts = operation == Operation::shift_left || operation == Operation::shift_right;
  return pair.apply(operation, shifts ? pair.number_type() : pair.type());
}

Array compare(Operation operation, ArrayOrScalar a, ArrayOrScalar b) {
  const char* const name = call_name(operation);
  const runtime::EnginePtr engine = matrix_in(name, leading_array(name, a, b)).node->engine();
  const DType wanted = common_type(a, b);
  for (ArrayOrScalar* operand : {&a, &b}) {
    if (!operand->number || fits(*operand->number, wanted)) continue;
    *operand = as_array(name, *operand, own_type(*operand->number), engine);
  }
  const auto is_whole = [](const ArrayOrScalar& its) {
    return !its.number && is_integer(its.array.dtype());
  };
  const DType type = common_type(a, b);
  if (!is_whole(a) || !is_whole(b) || is_integer(type)) {
    return Pair(name, std::move(a), std::move(b)).apply(operation, type, DType::boolean);
  }
  // No type holds both `uint64` and a negative number. Any such is below 0, as all the others are
  // not.
  shape_of_all(name, {a.array, b.array});
  const Array is_a_negative = a.array < 0;
  const Array is_b_negative = b.array < 0;
  return where(is_a_negative | is_b_negative, compare(operation, is_b_negative, is_a_negative),
               compare(operation, a.array.cast(DType::uint64), b.array.cast(DType::uint64)));
}

Array of_one(Operation operation, Array x, DType type, std::optional<DType> result = {}) {
  Shaped cells = open(call_name(operation), std::move(x));
  Handle made = detail::unary(operation, detail::cast(std::move(cells.matrix), type));
  return wrap(call_name(operation),
              {detail::cast(std::move(made), result.value_or(type)), std::move(cells.axes)});
}

DType type_in(std::string_view operation, const Array& x) {
  return matrix_in(operation, x).node->type();
}

Array of_real(Operation operation, Array x) {
  const DType type = real_type(type_in(call_name(operation), x));
  return of_one(operation, std::move(x), type);
}

Array to_whole(Operation operation, Array x) {
  const DType type = type_in(call_name(operation), x);
  return kernels::is_real_type(type) ? of_one(operation, std::move(x), type) : x;
}

Array of_signed(Operation operation, Array x) {
  const DType type = type_in(call_name(operation), x);
  if (type == DType::boolean && operation != Operation::abs) {
    throw ArgumentError{fmt::format("{}: {} has no signs; use ~, or cast it first",
                                    call_name(operation), describe(x))};
  }
  return of_one(operation, std::move(x), type);
}

Array test_real(Operation operation, Array x, bool of_integers) {
  const DType type = type_in(call_name(operation), x);
  return kernels::is_real_type(type) ? of_one(operation, std::move(x), type, DType::boolean)
                                     : full_like(x, of_integers, DType::boolean);
}

Array of_truths(const char* name, Operation operation, ArrayOrScalar a, ArrayOrScalar b) {
  return Pair(name, std::move(a), std::move(b)).apply(operation, DType::boolean);
}

/// A step of 0.53 to 1.07 times the gap to the neighbour always rounds to it.
Array next_half(const Array& a, const Array& b) {
  const DTypeInfo half = info_of(a.dtype());
  const Array from = a.cast(DType::float64);
  const Array step =
      maximum(abs(from) * (half.epsilon * 17 / 32), half.smallest_normal * half.epsilon);
  const Array moved =
      where(is_inf(from), copysign(half.highest, from), from + where(b > a, step, -step));
  const Array signed_if_zero = where(moved == 0, copysign(0, from), moved);
  return where((a == b) | is_nan(b), b, signed_if_zero.cast(a.dtype()));
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): these are names
#define SPILLWAY_BINARY(name, rule, operation)                     \
  Array name(ArrayOrScalar a, ArrayOrScalar b) {                   \
    return rule(Operation::operation, std::move(a), std::move(b)); \
  }
#define SPILLWAY_UNARY(name, rule, operation) \
  Array name(Array x) { return rule(Operation::operation, std::move(x)); }
#define SPILLWAY_REAL(name) SPILLWAY_UNARY(name, of_real, name)
// NOLINTEND(bugprone-macro-parentheses)

SPILLWAY_BINARY(operator+, promoted, add)
SPILLWAY_BINARY(operator-, promoted, subtract)
SPILLWAY_BINARY(operator*, promoted, multiply)
SPILLWAY_BINARY(minimum, promoted, minimum)
SPILLWAY_BINARY(maximum, promoted, maximum)
SPILLWAY_BINARY(floor_div, of_numbers, floor_div)
SPILLWAY_BINARY(mod, of_numbers, mod)
SPILLWAY_BINARY(operator/, of_reals, divide)
SPILLWAY_BINARY(atan2, of_reals, atan2)
SPILLWAY_BINARY(hypot, of_reals, hypot)
SPILLWAY_BINARY(copysign, of_reals, copysign)
SPILLWAY_BINARY(operator&, of_bits, bitwise_and)
SPILLWAY_BINARY(operator|, of_bits, bitwise_or)
SPILLWAY_BINARY(operator^, of_bits, bitwise_xor)
SPILLWAY_BINARY(operator<<, of_bits, shift_left)
SPILLWAY_BINARY(operator>>, of_bits, shift_right)
SPILLWAY_BINARY(operator==, compare, equal)
SPILLWAY_BINARY(operator!=, compare, not_equal)
SPILLWAY_BINARY(operator<, compare, less)
SPILLWAY_BINARY(operator<=, compare, less_equal)
SPILLWAY_BINARY(operator>, compare, greater)
SPILLWAY_BINARY(operator>=, compare, greater_equal)
SPILLWAY_UNARY(operator-, of_signed, negate)
SPILLWAY_UNARY(abs, of_signed, abs)
SPILLWAY_UNARY(sign, of_signed, sign)
SPILLWAY_UNARY(round, to_whole, round)
SPILLWAY_UNARY(floor, to_whole, floor)
SPILLWAY_UNARY(ceil, to_whole, ceil)
SPILLWAY_UNARY(trunc, to_whole, trunc)
SPILLWAY_REAL(sqrt)
SPILLWAY_REAL(exp)
SPILLWAY_REAL(expm1)
SPILLWAY_REAL(log)
SPILLWAY_REAL(log1p)
SPILLWAY_REAL(log2)
SPILLWAY_REAL(log10)
SPILLWAY_REAL(sin)
SPILLWAY_REAL(cos)
SPILLWAY_REAL(tan)
SPILLWAY_REAL(asin)
SPILLWAY_REAL(acos)
SPILLWAY_REAL(atan)
SPILLWAY_REAL(sinh)
SPILLWAY_REAL(cosh)
SPILLWAY_REAL(tanh)
SPILLWAY_REAL(asinh)
SPILLWAY_REAL(acosh)
SPILLWAY_REAL(atanh)
SPILLWAY_REAL(erf)
SPILLWAY_REAL(erfc)
SPILLWAY_REAL(lgamma)
SPILLWAY_REAL(sigmoid)
#undef SPILLWAY_REAL
#undef SPILLWAY_UNARY
#undef SPILLWAY_BINARY

Array pow(ArrayOrScalar a, ArrayOrScalar b) {
  const std::optional<Scalar> exponent = b.number;
  Pair pair("pow", std::move(a), std::move(b));
  const DType type = pair.number_type();
  if (!exponent) return pair.apply(Operation::pow, type);
  return map_cells("pow", pair.as(type), [&](std::vector<Handle> cells) {
    return detail::binary(Operation::pow, {std::move(cells[0])},
                          {{}, true, checked_bits("pow", *exponent, type)});
  });
}

Array operator+(Array x) {
  std::ignore = matrix_in("operator+", x);
  return x;
}

Array square(Array x) {
  if (type_in("square", x) == DType::boolean) return x.cast(DType::int8);
  Array same = x;
  return std::move(same) * std::move(x);
}

Array reciprocal(Array x) {
  const DType type = real_type(type_in("reciprocal", x));
  return 1 / std::exchange(x, {}).cast(type);
}

Array logical_and(ArrayOrScalar a, ArrayOrScalar b) {
  return of_truths("logical_and", Operation::bitwise_and, std::move(a), std::move(b));
}
Array logical_or(ArrayOrScalar a, ArrayOrScalar b) {
  return of_truths("logical_or", Operation::bitwise_or, std::move(a), std::move(b));
}
Array logical_xor(ArrayOrScalar a, ArrayOrScalar b) {
  return of_truths("logical_xor", Operation::bitwise_xor, std::move(a), std::move(b));
}
Array logical_not(Array x) {
  return of_truths("logical_not", Operation::bitwise_xor, std::move(x), true);
}

Array operator~(Array x) {
  const DTypeInfo type = info_of(type_in("operator~", x));
  if (type.kind == DTypeKind::real) {
    throw ArgumentError{fmt::format("operator~: {} is not of integers, or a mask", describe(x))};
  }
  return std::move(x) ^ (type.kind <= DTypeKind::unsigned_integer ? type.highest : Scalar(-1));
}

Array is_nan(Array x) { return test_real(Operation::is_nan, std::move(x), false); }
Array is_finite(Array x) { return test_real(Operation::is_finite, std::move(x), true); }

Array is_inf(Array x) {
  if (!kernels::is_real_type(type_in("is_inf", x))) return full_like(x, false, DType::boolean);
  return abs(std::move(x)) == INFINITY;
}

Array signbit(Array x) {
  if (!kernels::is_real_type(type_in("signbit", x))) return std::move(x) < 0;
  return copysign(1, std::move(x)) < 0;
}

Array nextafter(ArrayOrScalar a, ArrayOrScalar b) {
  Pair pair("nextafter", std::move(a), std::move(b));
  const DType type = pair.narrowest_real();
  if (kernels::is_working_type(type)) return pair.apply(Operation::nextafter, type);
  const std::vector<Array> halves = pair.as(type);
  shape_of_all("nextafter", halves);
  return next_half(halves[0], halves[1]);
}

Array logaddexp(ArrayOrScalar a, ArrayOrScalar b) {
  Pair pair("logaddexp", std::move(a), std::move(b));
  const DType type = pair.narrowest_real();
  const std::vector<Array> operands = pair.as(type);
  shape_of_all("logaddexp", operands);
  const Array x = operands[0].cast(kernels::arithmetic_type(type));
  const Array y = operands[1].cast(kernels::arithmetic_type(type));
  // The difference of equal infinities is NaN.
  return (maximum(x, y) + where(x == y, std::numbers::ln2, log1p(exp(-abs(x - y))))).cast(type);
}

Array where(Array condition, ArrayOrScalar if_true, ArrayOrScalar if_false) {
  const runtime::EnginePtr engine = matrix_in("where", condition).node->engine();
  for (const ArrayOrScalar* choice : {&if_true, &if_false}) {
    if (!choice->number) check_together("where", condition, choice->array);
  }
  const DType type = common_type(if_true, if_false);
  return map_cells(
      "where",
      list_of_arrays(std::move(condition), as_array("where", std::move(if_true), type, engine),
                     as_array("where", std::move(if_false), type, engine)),
      [](std::vector<Handle> cells) {
        return runtime::make_where(std::move(cells[0]), std::move(cells[1]), std::move(cells[2]));
      });
}

Array clip(Array x, std::optional<ArrayOrScalar> low, std::optional<ArrayOrScalar> high) {
  const DType type = type_in("clip", x);
  bool keeps_type = true;
  const auto limit = [&](ArrayOrScalar bound, bool is_low) {
    if (!bound.number) shape_of_all("clip", {x, bound.array});
    // A number beyond all that the type can hold, on its own side, changes nothing.
    if (bound.number && !fits(*bound.number, common_type(x, bound)) &&
        (as_double(*bound.number) < 0) == is_low) {
      return;
    }
    const DTypeKind kind =
        kind_of(bound.number ? own_type(*bound.number) : type_in("clip", bound.array));
    keeps_type = keeps_type && (kind != DTypeKind::real || kernels::is_real_type(type));
    if (!bound.number && is_integer(x.dtype()) && kind != DTypeKind::real &&
        kernels::is_real_type(common_type(x, bound))) {
      // No integer type holds both, and `float64` would round even the cells that stay.
      x = where(is_low ? x < bound : x > bound, bound.array.cast(x.dtype()), x);
      return;
    }
    Pair pair("clip", std::move(x), std::move(bound));
    x = pair.apply(is_low ? Operation::maximum : Operation::minimum, pair.type());
  };
  if (low) limit(std::move(*low), true);
  if (high) limit(std::move(*high), false);
  return keeps_type ? x.cast(type) : x;
}

}  // namespace spillway
