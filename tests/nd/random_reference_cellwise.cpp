// The reference's cell-wise functions, each beside the library's.
#include <algorithm>
#include <cmath>

#include "tests/nd/random_reference.hpp"

namespace spillway::test::host {
namespace {

using Unary = std::function<HostArray(const HostArray&)>;
using Binary = std::function<HostArray(const HostArray&, const HostArray&)>;
using OfOne = Cell (*)(Cell);
using OfReals = Estimate (*)(Cell, Cell, DType);
using OfWholes = Whole (*)(Whole, Whole);

/// What a function does with two masks.
enum class Masks { kept, refused, as_int8 };

/// Allows for a function's error in the working type, which is relative to `scale`.
Estimate roughly(Cell value, Cell scale, DType type) {
  const DType working = working_type(type);
  return {value, scale == 0 ? 0 : 16 * epsilon(working) * scale + smallest_normal(working)};
}

Estimate roughly(Cell value, DType type) { return roughly(value, std::abs(value), type); }

DType real_type_of(DType type) { return is_real(type) ? type : promoted(type, DType::float16); }

DType real_type_of(const HostArray& a, const HostArray& b) {
  if (a.is_number || b.is_number || is_real(a.type) || is_real(b.type)) {
    return real_type_of(promoted(a, b));
  }
  return promoted(real_type_of(a.type), real_type_of(b.type));
}

DType type_for(DType type, Masks masks) {
  if (type != DType::boolean || masks == Masks::kept) return type;
  if (masks == Masks::refused) throw ArgumentError("not for masks");
  return DType::int8;
}

HostArray zip(const HostArray& a, const HostArray& b, DType type,
              const std::function<Estimate(Cell, Cell)>& cell) {
  const Shape shape = common_shape(a.shape, b.shape);
  const HostArray left = broadcast_to(a, shape);
  const HostArray right = broadcast_to(b, shape);
  return {type, shape, [&](Index i) { return cell(left.cells[i], right.cells[i]); }};
}

HostArray zip_as(const HostArray& a, const HostArray& b, DType type, OfReals cell) {
  return zip(cast(a, type), cast(b, type), type, [&](Cell x, Cell y) { return cell(x, y, type); });
}

Unary keeping_type(OfOne cell, Masks masks = Masks::kept) {
  return [=](const HostArray& x) {
    return HostArray(type_for(x.type, masks), x.shape, [&](Index i) { return cell(x.cells[i]); });
  };
}

Unary predicate(bool (*holds)(Cell)) {
  return [=](const HostArray& x) {
    return HostArray(DType::boolean, x.shape, [&](Index i) { return holds(x.cells[i]) ? 1 : 0; });
  };
}

Unary real_function(Estimate (*cell)(Cell, DType)) {
  return [=](const HostArray& x) {
    const DType type = real_type_of(x.type);
    return HostArray(type, x.shape,
                     [&](Index i) { return cell(converted(x.cells[i], type), type); });
  };
}

Unary inexact(OfOne cell) {
  return [=](const HostArray& x) {
    const DType type = real_type_of(x.type);
    return HostArray(type, x.shape,
                     [&](Index i) { return roughly(cell(converted(x.cells[i], type)), type); });
  };
}

Binary real_function(OfReals cell) {
  return [=](const HostArray& a, const HostArray& b) {
    return zip_as(a, b, real_type_of(a, b), cell);
  };
}

Binary arithmetic(OfWholes of_wholes, OfReals of_reals, Masks masks = Masks::kept) {
  return [=](const HostArray& a, const HostArray& b) {
    const DType type = type_for(promoted(a, b), masks);
    if (is_real(type) && of_reals == nullptr) throw ArgumentError("not for reals");
    if (is_real(type)) return zip_as(a, b, type, of_reals);
    return zip(cast(a, type), cast(b, type), type, [&](Cell x, Cell y) {
      return wrapped(of_wholes(static_cast<Whole>(x), static_cast<Whole>(y)), type);
    });
  };
}

Binary comparison(bool (*holds)(Cell, Cell)) {
  return [=](const HostArray& a, const HostArray& b) {
    const auto cell = [&](Cell x, Cell y) { return holds(x, y) ? 1 : 0; };
    if (!is_real(a.type) && !is_real(b.type)) return zip(a, b, DType::boolean, cell);
    return zip(cast(a, promoted(a, b)), cast(b, promoted(a, b)), DType::boolean, cell);
  };
}

Binary logical(bool (*holds)(bool, bool)) {
  return [=](const HostArray& a, const HostArray& b) {
    return zip(a, b, DType::boolean, [&](Cell x, Cell y) { return holds(x != 0, y != 0) ? 1 : 0; });
  };
}

// A `long double` result would be rounded twice on its way to `double`. A `double` has enough
// digits to spare for the narrower types.
double narrow(Cell x) { return static_cast<double>(x); }

Whole whole_quotient(Whole a, Whole b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Whole whole_power(Whole base, Whole exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Whole result = 1;
  for (; exponent != 0; exponent /= 2, base = low_product(base, base)) {
    if (exponent % 2 != 0) result = low_product(result, base);
  }
  return result;
}

Estimate real_remainder(Cell a, Cell b, DType /*type*/) {
  const double rest = std::fmod(narrow(a), narrow(b));
  if (rest == 0) return std::copysign(0.0L, b);
  return (rest < 0) != (b < 0) ? rest + narrow(b) : rest;
}

Estimate real_quotient(Cell a, Cell b, DType type) {
  if (b == 0) return a / b;
  const Cell rest = std::fmod(narrow(a), narrow(b));
  const Cell whole = std::rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (whole == 0) return std::copysign(0.0L, a / b);
  return std::abs(whole) * epsilon(working_type(type)) < 0.125 ? whole : roughly(whole, type);
}

Estimate extreme(Cell a, Cell b, bool takes_first) {
  if (std::isnan(a) || std::isnan(b)) return not_a_number;
  return {takes_first ? a : b, a == b && !is_same(a, b) ? either_zero : 0};
}

Estimate neighbour(Cell a, Cell b, DType type) {
  if (std::isnan(a) || std::isnan(b)) return not_a_number;
  if (a == b) return b;
  if (std::isinf(a)) return std::copysign(highest(type), a);
  const Cell side = b > a ? 1 : -1;
  const Cell just_past = std::abs(a + side * std::abs(a) * 0x1p-60L);
  const Cell gap =
      std::ldexp(epsilon(type), std::ilogb(std::max(just_past, smallest_normal(type))));
  return std::copysign(a + side * gap, a == 0 ? side : a);
}

Estimate log_of_exponentials(Cell a, Cell b, DType type) {
  if (std::isnan(a) || std::isnan(b)) return not_a_number;
  const Cell high = std::max(a, b);
  if (std::isinf(high)) return high;
  const Cell gap = std::min(std::abs(a - b), 1e4L);
  const Cell tail = std::log1p(std::exp(-gap));
  return roughly(high + tail, std::abs(high) + tail * (1 + gap), type);
}

}  // namespace

const std::vector<UnaryFunction>& unary_functions() {
  static const std::vector<UnaryFunction> functions{
      {"positive", spillway::operator+, keeping_type([](Cell x) { return x; })},
      {"negative", spillway::operator-, keeping_type([](Cell x) { return -x; }, Masks::refused)},
      {"abs", spillway::abs, keeping_type(fabsl)},
      {"sign", spillway::sign,
       keeping_type([](Cell x) { return x == 0  ? 0
                                        : x > 0 ? 1
                                        : x < 0 ? -1
                                                : x; },
                    Masks::refused)},
      {"square", spillway::square,
       [](const HostArray& x) {
         return call("multiply", cast(x, type_for(x.type, Masks::as_int8)), x);
       }},
      {"logical_not", spillway::logical_not, predicate([](Cell x) { return x == 0; })},
      {"is_nan", spillway::is_nan, predicate([](Cell x) { return std::isnan(x); })},
      {"is_inf", spillway::is_inf, predicate([](Cell x) { return std::isinf(x); })},
      {"is_finite", spillway::is_finite, predicate([](Cell x) { return std::isfinite(x); })},
      {"signbit", spillway::signbit,
       [](const HostArray& x) {
         return HostArray(DType::boolean, x.shape, [&](Index i) -> Estimate {
           return std::isnan(x.cells[i]) ? unspecified : std::signbit(x.cells[i]) ? 1 : 0;
         });
       }},
      {"invert", spillway::operator~,
       [](const HostArray& x) {
         if (is_real(x.type)) throw ArgumentError("not for reals");
         if (x.type == DType::boolean) return call("logical_not", x);
         return HostArray(x.type, x.shape, [&](Index i) {
           return wrapped(~static_cast<Whole>(x.cells[i]), x.type);
         });
       }},
      {"round", spillway::round, keeping_type(rintl)},
      {"floor", spillway::floor, keeping_type(floorl)},
      {"ceil", spillway::ceil, keeping_type(ceill)},
      {"trunc", spillway::trunc, keeping_type(truncl)},
      {"sqrt", spillway::sqrt,
       real_function([](Cell x, DType) -> Estimate { return std::sqrt(narrow(x)); })},
      {"reciprocal", spillway::reciprocal,
       real_function([](Cell x, DType) -> Estimate { return 1 / narrow(x); })},
      {"exp", spillway::exp, inexact(expl)},
      {"expm1", spillway::expm1, inexact(expm1l)},
      {"log", spillway::log, inexact(logl)},
      {"log1p", spillway::log1p, inexact(log1pl)},
      {"log2", spillway::log2, inexact(log2l)},
      {"log10", spillway::log10, inexact(log10l)},
      {"sin", spillway::sin, inexact(sinl)},
      {"cos", spillway::cos, inexact(cosl)},
      {"tan", spillway::tan, inexact(tanl)},
      {"asin", spillway::asin, inexact(asinl)},
      {"acos", spillway::acos, inexact(acosl)},
      {"atan", spillway::atan, inexact(atanl)},
      {"sinh", spillway::sinh, inexact(sinhl)},
      {"cosh", spillway::cosh, inexact(coshl)},
      {"tanh", spillway::tanh, inexact(tanhl)},
      {"asinh", spillway::asinh, inexact(asinhl)},
      {"acosh", spillway::acosh, inexact(acoshl)},
      {"atanh", spillway::atanh, inexact(atanhl)},
      {"erf", spillway::erf, inexact(erfl)},
      {"erfc", spillway::erfc, inexact(erfcl)},
      {"lgamma", spillway::lgamma, real_function([](Cell x, DType type) {
         // Near its zeros, only the absolute error is small.
         return roughly(lgammal(x), std::abs(lgammal(x)) + 4, type);
       })},
      {"sigmoid", spillway::sigmoid, inexact([](Cell x) { return 1 / (1 + std::exp(-x)); })}};
  return functions;
}

const std::vector<BinaryFunction>& binary_functions() {
  static const std::vector<BinaryFunction> functions{
      {"add", spillway::operator+,
       arithmetic([](Whole a, Whole b) { return a + b; },
                  [](Cell a, Cell b, DType) -> Estimate { return narrow(a) + narrow(b); }),
       &Array::operator+= },
       {"subtract", spillway::operator-,
        arithmetic([](Whole a, Whole b) { return a - b; },
                   [](Cell a, Cell b, DType) -> Estimate { return narrow(a) - narrow(b); },
                   Masks::refused),
        &Array::operator-= },
        {"multiply", spillway::operator*,
         arithmetic(low_product,
                    [](Cell a, Cell b, DType) -> Estimate { return narrow(a) * narrow(b); }),
         &Array::operator*= },
         {"divide", spillway::operator/,
          [](const HostArray& a, const HostArray& b) {
            return zip_as(a, b, is_real(promoted(a, b)) ? promoted(a, b) : DType::float64,
                          [](Cell x, Cell y, DType) -> Estimate { return narrow(x) / narrow(y); });
          },
          &Array::operator/= },
          {"floor_div", spillway::floor_div,
           arithmetic(whole_quotient, real_quotient, Masks::as_int8)},
          {"mod", spillway::mod,
           arithmetic([](Whole a, Whole b) { return b == 0 ? 0 : a - whole_quotient(a, b) * b; },
                      real_remainder, Masks::as_int8)},
          {"pow", spillway::pow,
           arithmetic(
               whole_power,
               [](Cell a, Cell b, DType type) { return roughly(std::pow(a, b), type); },
               Masks::as_int8)},
          {"minimum", spillway::minimum,
           arithmetic([](Whole a, Whole b) { return a < b ? a : b; },
                      [](Cell a, Cell b, DType) { return extreme(a, b, a < b); })},
          {"maximum", spillway::maximum,
           arithmetic([](Whole a, Whole b) { return a > b ? a : b; },
                      [](Cell a, Cell b, DType) { return extreme(a, b, a > b); })},
          {"equal", spillway::operator==, comparison([](Cell a, Cell b) { return a == b; })},
          {"not_equal", spillway::operator!=, comparison([](Cell a, Cell b) { return a != b; })},
          {"less", spillway::operator<, comparison([](Cell a, Cell b) { return a < b; })},
          {"less_equal", spillway::operator<=, comparison([](Cell a, Cell b) { return a <= b; })},
          {"greater", spillway::operator>, comparison([](Cell a, Cell b) { return a > b; })},
          {"greater_equal", spillway::operator>=,
           comparison([](Cell a, Cell b) { return a >= b; })},
          {"logical_and", spillway::logical_and, logical([](bool a, bool b) { return a && b; })},
          {"logical_or", spillway::logical_or, logical([](bool a, bool b) { return a || b; })},
          {"logical_xor", spillway::logical_xor, logical([](bool a, bool b) { return a != b; })},
          {"bitwise_and", spillway::operator&,
           arithmetic([](Whole a, Whole b) { return a & b; }, nullptr), &Array::operator&= },
           {"bitwise_or", spillway::operator|,
            arithmetic([](Whole a, Whole b) { return a | b; }, nullptr), &Array::operator|= },
            {"bitwise_xor", spillway::operator^,
             arithmetic([](Whole a, Whole b) { return a ^ b; }, nullptr), &Array::operator^= },
             {"shift_left", spillway::operator<<,
              arithmetic(
                  [](Whole a, Whole b) {
                    return b < 0 || b > 63 ? 0 : low_product(a, Whole{1} << b);
                  },
                  nullptr, Masks::as_int8),
              &Array::operator<<= },
              {"shift_right",
               spillway::operator>>,
               arithmetic([](Whole a, Whole b) { return a >> (b < 0 || b > 64 ? 64 : b); }, nullptr,
                          Masks::as_int8),
               &Array::operator>>= },
               {"atan2", spillway::atan2, real_function([](Cell a, Cell b, DType type) {
                  return roughly(std::atan2(a, b), type);
                })},
               {"hypot", spillway::hypot, real_function([](Cell a, Cell b, DType type) {
                  return roughly(std::hypot(a, b), type);
                })},
               {"copysign", spillway::copysign,
                real_function([](Cell a, Cell b, DType) -> Estimate {
                  return std::isnan(b) ? unspecified : std::copysign(a, b);
                })},
               {"nextafter", spillway::nextafter, real_function(neighbour)},
               {"logaddexp", spillway::logaddexp, real_function(log_of_exponentials)}};
  return functions;
}

HostArray call(const std::string& name, const HostArray& x) {
  return std::ranges::find_if(unary_functions(), [&](const auto& f) { return f.name == name; })
      ->reference(x);
}

HostArray call(const std::string& name, const HostArray& a, const HostArray& b) {
  return std::ranges::find_if(binary_functions(), [&](const auto& f) { return f.name == name; })
      ->reference(a, b);
}

HostArray where(const HostArray& condition, const HostArray& a, const HostArray& b) {
  const DType type = promoted(a, b);
  const Arrays three = broadcast_arrays({condition, cast(a, type), cast(b, type)});
  return {type, three[0].shape,
          [&](Index i) { return three[three[0].cells[i] != 0 ? 1 : 2].cells[i]; }};
}

HostArray clip(const HostArray& x, const std::optional<HostArray>& low,
               const std::optional<HostArray>& high) {
  HostArray result = x;
  const auto limit = [&](const HostArray& bound, Cell side) {
    const DType both = promoted(result, bound);
    if (is_real(result.type) || is_real(bound.type)) {
      result = call(side < 0 ? "maximum" : "minimum", result, bound);
      return;
    }
    const Cell end = side < 0 ? lowest(both) : highest(both);
    if (bound.is_number && side * bound.cells[0] > side * end) return;
    const DType type = is_real(both) ? result.type : both;
    result = zip(result, bound.is_number ? cast(bound, both) : bound, type, [&](Cell a, Cell b) {
      if (side * a <= side * b) return a;
      if (converted(b, type) != b) throw Unsuitable{};
      return b;
    });
  };
  if (low) limit(*low, -1);
  if (high) limit(*high, 1);
  const DType type = is_real(result.type) && !is_real(x.type) ? result.type : x.type;
  return {type, result.shape, [&](Index i) {
            return Estimate(result.cells[i],
                            result.cells[i] == 0 && is_real(type) ? either_zero : 0);
          }};
}

}  // namespace spillway::test::host
