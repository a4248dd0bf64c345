// How the library's types cross to Python and back.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <spillway/array.hpp>

#include "python/binding/unlocked.hpp"
#include "python/binding/view.hpp"

namespace spillway::python {

/// What a `spillway.ndarray` holds. A function that returns an `Array` of no axes gives a scalar.
struct Ndarray {
  View view;
  /// It stands for one of NumPy's scalars, which an in-place operator replaces and never changes.
  bool is_scalar = false;
};

/// Looks NumPy's types up.
void prepare_casters();
/// The subclass of which all arrays are made, and the function behind `coerced`.
void register_array_class(nb::handle type, nb::handle coerce);

[[nodiscard]] nb::object to_python(Ndarray array);
/// Null for any other object.
[[nodiscard]] const Ndarray* ndarray_in(nb::handle object);
/// Of Python's own `bool`, `int` and `float`. NumPy's scalars have types, and are arrays.
[[nodiscard]] std::optional<Scalar> scalar_in(nb::handle object);
/// An array as it is, or a list or NumPy's array or scalar on that runtime. Otherwise None.
/// A list's numbers must fit `listed_type`, if there is one.
[[nodiscard]] nb::object coerced(nb::handle object, Runtime& runtime,
                                 std::optional<DType> listed_type = {});
[[nodiscard]] nb::handle numpy_type(DType type);
[[nodiscard]] std::optional<DType> type_in(nb::handle numpy_type);

/// Another handle to the same.
[[nodiscard]] inline Runtime another_handle(Runtime& runtime) {
  return runtime_of(zeros(runtime, {}));
}

/// Raises in Python what is being caught.
void raise_caught() noexcept;

/// A list of arrays is taken as views, and read without the interpreter's lock.
[[nodiscard]] std::vector<Array> read_all(const std::vector<View>& views);
/// With no list, all of them.
[[nodiscard]] inline Axes axes_of(std::optional<std::vector<int>> list) {
  return list ? Axes(std::move(*list)) : all_axes;
}

// The untyped functions behind `Matrix` take and give these.
[[nodiscard]] detail::Handle handle_of(const Array& matrix);
[[nodiscard]] Array array_of(detail::Handle matrix, DType type);

/// Gives null if `make` throws.
template <class Make>
nb::handle made_or_raised(const Make& make) noexcept {
  try {
    return make().release();
  } catch (...) {
    raise_caught();
    return {};
  }
}

}  // namespace spillway::python

// NOLINTBEGIN(readability-identifier-naming, google-explicit-constructor): nanobind's protocol
namespace nanobind::detail {

template <>
struct type_caster<spillway::DType> {
  NB_TYPE_CASTER(spillway::DType, const_name("numpy.dtype[typing.Any]"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const auto type = spillway::python::type_in(source);
    value = type.value_or(spillway::DType{});
    return type.has_value();
  }
  static handle from_cpp(spillway::DType type, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return spillway::python::numpy_type(type).inc_ref();
  }
};

/// Reading a view may wait or throw, so it is put off until the function is called.
template <class Wanted>
struct lazy_caster {
  using Value = Wanted;
  template <class T>
  using Cast = Wanted;
  template <class T>
  static constexpr bool can_cast() {
    return true;
  }

  const spillway::python::Ndarray* array = nullptr;
  std::optional<spillway::Scalar> number;
};

template <>
struct type_caster<spillway::Array> : lazy_caster<spillway::Array> {
  static constexpr auto Name = const_name("spillway._array.ndarray");

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return (array = spillway::python::ndarray_in(source)) != nullptr;
  }
  explicit operator Value() const { return array->view.read(); }

  static handle from_cpp(spillway::Array cells, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return spillway::python::made_or_raised([&] {
      const bool is_scalar = cells.ndim() == 0;
      return spillway::python::to_python({spillway::python::View(std::move(cells)), is_scalar});
    });
  }
};

template <>
struct type_caster<spillway::ArrayOrScalar> : lazy_caster<spillway::ArrayOrScalar> {
  static constexpr auto Name = const_name("spillway._array.ndarray | float");

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    array = spillway::python::ndarray_in(source);
    return array != nullptr || (number = spillway::python::scalar_in(source));
  }
  explicit operator Value() const { return number ? Value(*number) : Value(array->view.read()); }
};

template <>
struct type_caster<spillway::Scalar> : lazy_caster<spillway::Scalar> {
  static constexpr auto Name = const_name("float");

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return (number = spillway::python::scalar_in(source)).has_value();
  }
  explicit operator Value() const { return number.value(); }
};

/// An array that shares its variable, or one of no axes that is no scalar.
template <>
struct type_caster<spillway::python::View> : lazy_caster<spillway::python::View> {
  static constexpr auto Name = const_name("spillway._array.ndarray");

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return (array = spillway::python::ndarray_in(source)) != nullptr;
  }
  explicit operator Value() const { return array->view; }

  static handle from_cpp(Value view, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return spillway::python::made_or_raised(
        [&] { return spillway::python::to_python({std::move(view)}); });
  }
};

}  // namespace nanobind::detail
// NOLINTEND(readability-identifier-naming, google-explicit-constructor)
