#include <utility>

#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

/// An array, a number or None.
class Bound {
 public:
  explicit Bound(nb::handle given) : array_(ndarray_in(given)), number_(scalar_in(given)) {
    if (array_ == nullptr && !number_ && !given.is_none())
      throw nb::type_error("clip: a bound is out of range");
  }

  [[nodiscard]] std::optional<ArrayOrScalar> read() const {
    if (array_ != nullptr) return array_->view.read();
    return number_;
  }

 private:
  const Ndarray* array_;
  std::optional<Scalar> number_;
};

}  // namespace

void bind_cellwise(nb::module_& module) {
#define SPILLWAY_NAMED(name) {#name, spillway::name}
  const std::initializer_list<std::pair<const char*, Array (*)(Array)>> of_one{
      {"negative", operator- },
       {"positive", operator+ },
        {"invert", operator~},
         {"isnan", is_nan},
         {"isinf", is_inf},
         {"isfinite", is_finite},
         {"rint", spillway::round},
         SPILLWAY_NAMED(abs),
         SPILLWAY_NAMED(sign),
         SPILLWAY_NAMED(square),
         SPILLWAY_NAMED(logical_not),
         SPILLWAY_NAMED(signbit),
         SPILLWAY_NAMED(floor),
         SPILLWAY_NAMED(ceil),
         SPILLWAY_NAMED(trunc),
         SPILLWAY_NAMED(sqrt),
         SPILLWAY_NAMED(reciprocal),
         SPILLWAY_NAMED(exp),
         SPILLWAY_NAMED(expm1),
         SPILLWAY_NAMED(log),
         SPILLWAY_NAMED(log1p),
         SPILLWAY_NAMED(log2),
         SPILLWAY_NAMED(log10),
         SPILLWAY_NAMED(sin),
         SPILLWAY_NAMED(cos),
         SPILLWAY_NAMED(tan),
         SPILLWAY_NAMED(asin),
         SPILLWAY_NAMED(acos),
         SPILLWAY_NAMED(atan),
         SPILLWAY_NAMED(sinh),
         SPILLWAY_NAMED(cosh),
         SPILLWAY_NAMED(tanh),
         SPILLWAY_NAMED(asinh),
         SPILLWAY_NAMED(acosh),
         SPILLWAY_NAMED(atanh),
         SPILLWAY_NAMED(erf),
         SPILLWAY_NAMED(erfc),
         SPILLWAY_NAMED(lgamma),
         SPILLWAY_NAMED(sigmoid)};
  const std::initializer_list<std::pair<const char*, Array (*)(ArrayOrScalar, ArrayOrScalar)>>
      of_two{
          {"add", operator+ },
           {"subtract", operator- },
            {"multiply", operator* },
             {"divide", operator/ }, {"floor_divide", floor_div}, {"remainder", mod},
              {"equal", operator== },
               {"not_equal", operator!= },
                {"less", operator<},
                 {"less_equal", operator<= },
                  {"greater", operator> },
                   {"greater_equal", operator>= },
                    {"bitwise_and", operator& },
                     {"bitwise_or", operator| },
                      {"bitwise_xor", operator^ },
                       {"left_shift", operator<< },
                        {"right_shift", operator>> }, SPILLWAY_NAMED(pow), SPILLWAY_NAMED(minimum),
                         SPILLWAY_NAMED(maximum), SPILLWAY_NAMED(logical_and),
                         SPILLWAY_NAMED(logical_or), SPILLWAY_NAMED(logical_xor),
                         SPILLWAY_NAMED(atan2), SPILLWAY_NAMED(hypot), SPILLWAY_NAMED(copysign),
                         SPILLWAY_NAMED(nextafter), SPILLWAY_NAMED(logaddexp)};
#undef SPILLWAY_NAMED
  for (const auto& [name, function] : of_one) module.def(name, function, unlocked);
  for (const auto& [name, function] : of_two) module.def(name, function, unlocked);

  module.def(
      "where",
      [](Array condition, ArrayOrScalar a, ArrayOrScalar b) {
        return where(std::move(condition), std::move(a), std::move(b));
      },
      unlocked);
  module.def(
      "clip",
      [](const View& x, nb::handle lowest, nb::handle highest) {
        const Bound low(lowest);
        const Bound high(highest);
        return without_lock([&] { return clip(x.read(), low.read(), high.read()); });
      },
      nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("cast", [](const Array& x, DType type) { return View(x.cast(type)); }, unlocked);
  module.def("result_type", [](DType first, DType second) { return result_type(first, second); });
  module.def("result_type", [](DType type, Scalar number) { return result_type(type, number); });
}

}  // namespace spillway::python
