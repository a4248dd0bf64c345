// The base of `spillway.ndarray`: what is too frequent to go through Python code.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

using ArrayClass = nb::class_<Ndarray>;
using Binary = Array (*)(ArrayOrScalar, ArrayOrScalar);

/// An operand, taken with the interpreter's lock and read without it.
class Operand {
 public:
  Operand(nb::handle object, const View& beside, std::optional<DType> listed_type = {})
      : array_(ndarray_in(object)), number_(array_ != nullptr ? std::nullopt : scalar_in(object)) {
    if (array_ != nullptr || number_) return;
    if (PyLong_Check(object.ptr())) {
      if (info_of(beside.dtype()).kind != DTypeKind::real) {
        throw std::overflow_error("a Python integer is out of bounds for every type of integer");
      }
      number_ = static_cast<double>(nb::float_(object));
      return;
    }
    converted_ = coerced(object, beside.runtime(), listed_type);
    array_ = ndarray_in(converted_);
  }

  [[nodiscard]] bool is_valid() const { return array_ != nullptr || number_; }
  [[nodiscard]] const Ndarray* array() const { return array_; }
  [[nodiscard]] ArrayOrScalar read() const {
    return number_ ? ArrayOrScalar(*number_) : ArrayOrScalar(array_->view.read());
  }

  /// As an assignment converts it.
  [[nodiscard]] Array as_cells_of(const View& target) const {
    if (!number_) return array_->view.read().cast(target.dtype());
    if (target.dtype() == DType::boolean) {
      return full(target.runtime(), {}, *number_).cast(DType::boolean);
    }
    const auto* real = std::get_if<double>(&number_->value);
    const bool is_truncated = real != nullptr && info_of(target.dtype()).kind != DTypeKind::real;
    return full(target.runtime(), {}, is_truncated ? Scalar(std::trunc(*real)) : *number_,
                target.dtype());
  }

 private:
  const Ndarray* array_;
  std::optional<Scalar> number_;
  nb::object converted_;
};

/// What stands between the brackets.
class Key {
 public:
  Key(nb::handle key, const View& view) {
    if (!PyTuple_Check(key.ptr())) {
      add(key, view);
      return;
    }
    for (const nb::handle part : nb::borrow<nb::tuple>(key)) add(part, view);
  }

  [[nodiscard]] bool is_basic() const { return arrays_.empty(); }
  [[nodiscard]] bool has_ellipsis() const {
    return std::ranges::any_of(
        list_, [](const Subscript& its) { return std::holds_alternative<Ellipsis>(its.value); });
  }
  [[nodiscard]] const std::vector<Subscript>& basic() const { return list_; }
  /// Without the interpreter's lock.
  [[nodiscard]] Subscripts read() const {
    std::vector<Subscript> list = list_;
    for (const auto& [place, view] : arrays_) list[place] = view.read();
    return list;
  }

 private:
  void add(nb::handle part, const View& view) {
    if (PySlice_Check(part.ptr())) {
      Py_ssize_t start = 0;
      Py_ssize_t stop = 0;
      Py_ssize_t step = 0;
      if (PySlice_Unpack(part.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
      list_.emplace_back(Slice{start, stop, step});
    } else if (part.is_none()) {
      list_.emplace_back(new_axis);
    } else if (part.is(Py_Ellipsis)) {
      list_.emplace_back(ellipsis);
    } else if (PyLong_CheckExact(part.ptr()) || is_other_integer(part)) {
      const Py_ssize_t position = PyNumber_AsSsize_t(part.ptr(), PyExc_IndexError);
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      list_.emplace_back(position);
    } else {
      add_array(part, view);
    }
  }

  static bool is_other_integer(nb::handle part) {
    if (const Ndarray* array = ndarray_in(part)) {  // As with NumPy's, `x[i]` is then a view.
      const DTypeKind kind = info_of(array->view.dtype()).kind;
      return array->is_scalar && kind != DTypeKind::boolean && kind != DTypeKind::real;
    }
    return PyIndex_Check(part.ptr()) != 0 && !PyBool_Check(part.ptr()) &&
           PySequence_Check(part.ptr()) == 0;
  }

  void add_array(nb::handle part, const View& view) {
    const nb::object object = coerced(part, view.runtime());
    const Ndarray* array = ndarray_in(object);
    // An empty list has no type of its own.
    const bool is_empty_list = array != nullptr && !nb::hasattr(part, "dtype") &&
                               std::ranges::count(array->view.shape(), 0) > 0;
    if (!is_empty_list &&
        (array == nullptr || info_of(array->view.dtype()).kind == DTypeKind::real)) {
      throw nb::index_error(
          "only integers, slices, ..., None, and arrays of integers or booleans are subscripts");
    }
    arrays_.emplace_back(
        list_.size(), is_empty_list ? View(zeros(view.runtime(), array->view.shape(), DType::int64))
                                    : array->view);
    list_.emplace_back(0);
  }

  std::vector<Subscript> list_;
  std::vector<std::pair<std::size_t, View>> arrays_;
};

/// A position that does not exist is an `IndexError`, whoever finds it.
template <class Work>
auto with_positions(const Work& work) {
  try {
    return without_lock(work);
  } catch (const ArgumentError& error) {
    throw ShapeError{error.what()};
  }
}

nb::object get_item(const Ndarray& self, nb::handle subscripts) {
  const Key key(subscripts, self.view);
  if (!key.is_basic())
    return nb::cast(with_positions([&] { return self.view.read()[key.read()]; }));
  View part = self.view.selected(key.basic());
  const bool is_scalar = part.shape().empty() && !key.has_ellipsis();
  if (!is_scalar && !self.is_scalar) return to_python({std::move(part)});
  return to_python({View(without_lock([&] { return part.read(); })), is_scalar});
}

void set_item(const Ndarray& self, nb::handle subscripts, nb::handle given) {
  if (self.is_scalar) throw nb::type_error("a scalar cannot be assigned to; asarray gives a copy");
  const Key key(subscripts, self.view);
  const Operand value(given, self.view, self.view.dtype());
  if (!value.is_valid()) {
    throw nb::type_error(
        fmt::format("a {} cannot be assigned to cells", nb::inst_name(given).c_str()).c_str());
  }
  if (!key.is_basic()) {
    Array cells = without_lock([&] { return value.as_cells_of(self.view); });
    return with_positions([&] { self.view.write(key.read(), std::move(cells)); });
  }
  const View part = self.view.selected(key.basic());
  // `a[1:] += b` ends by assigning the slice to itself.
  if (value.array() != nullptr && part.is_writable() && value.array()->view.is_same(part)) return;
  const Unlocked guard;
  (part.is_same(self.view) ? self.view : part).write(value.as_cells_of(part));
}

nb::object combine(Binary function, const Ndarray& self, nb::handle given, bool is_reflected) {
  // `[0] * count` repeats the list.
  const bool is_sequence = PyList_Check(given.ptr()) || PyTuple_Check(given.ptr());
  if (self.is_scalar && is_sequence && function == static_cast<Binary>(operator*)) {
    return nb::not_implemented();
  }
  const Operand other(given, self.view);
  if (!other.is_valid()) return nb::not_implemented();
  return nb::cast(without_lock([&] {
    return is_reflected ? function(other.read(), self.view.read())
                        : function(self.view.read(), other.read());
  }));
}

nb::object combine_in_place(Binary function, nb::handle object, nb::handle given) {
  const Ndarray& self = nb::cast<const Ndarray&>(object);
  if (self.is_scalar) return combine(function, self, given, false);
  const Operand other(given, self.view);
  if (!other.is_valid()) {
    // The other array's reflected operator would bind the name anew, and leave views as they were.
    if (!nb::hasattr(given, "__array_ufunc__")) return nb::not_implemented();
    throw nb::type_error(fmt::format("a {} is no operand in place; assign the result to x[...]",
                                     nb::inst_name(given).c_str())
                             .c_str());
  }
  without_lock([&] {
    ArrayOrScalar operand = other.read();
    self.view.update([&](Array cells) {
      const Array result = function(std::move(cells), std::move(operand));
      const DTypeInfo own = info_of(self.view.dtype());
      if (result.shape() != self.view.shape()) {
        throw ShapeError{fmt::format("in place, the shape ({}) cannot become ({})",
                                     fmt::join(self.view.shape(), ", "),
                                     fmt::join(result.shape(), ", "))};
      }
      if (info_of(result.dtype()).kind > own.kind) {
        throw ArgumentError{fmt::format("in place, cells of {} cannot become {}", own.name,
                                        info_of(result.dtype()).name)};
      }
      return result.cast(self.view.dtype());
    });
  });
  return nb::borrow(object);
}

void add_operator(ArrayClass& type, const std::string& name, Binary function, bool only_compares) {
  const auto add = [&](const std::string& prefix, auto method) {
    const std::string full_name = "__" + prefix + name + "__";
    const std::string signature =
        fmt::format("def {}(self, other: object, /) -> spillway._array.ndarray", full_name);
    type.def(full_name.c_str(), method, nb::arg().none(), nb::sig(signature.c_str()));
  };
  add("",
      [=](const Ndarray& self, nb::handle other) { return combine(function, self, other, false); });
  if (only_compares) return;
  add("r",
      [=](const Ndarray& self, nb::handle other) { return combine(function, self, other, true); });
  add("i",
      [=](nb::handle self, nb::handle other) { return combine_in_place(function, self, other); });
}

Array product_of(ArrayOrScalar left, ArrayOrScalar right) {
  if (left.number || right.number) throw ShapeError{"matmul: a number has no axis; use *"};
  return matmul(std::move(left.array), std::move(right.array));
}

void add_operators(ArrayClass& type) {
  const std::initializer_list<std::pair<const char*, Binary>> arithmetic{
      {"add", operator+ },
       {"sub", operator- },
        {"mul", operator* },
         {"truediv", operator/ }, {"floordiv", floor_div}, {"mod", mod}, {"pow", pow},
          {"and", operator& },
           {"or", operator| },
            {"xor", operator^ },
             {"lshift", operator<< }, {"rshift", operator>> }, {"matmul", product_of}};
  const std::initializer_list<std::pair<const char*, Binary>> comparisons{
      {"eq", operator== },
       {"ne", operator!= },
        {"lt", operator<}, {"le", operator<= }, {"gt", operator> }, {"ge", operator>= } };
  for (const auto& [name, function] : arithmetic) add_operator(type, name, function, false);
  for (const auto& [name, function] : comparisons) add_operator(type, name, function, true);
  const std::initializer_list<std::pair<const char*, Array (*)(Array)>> unary{
      {"__neg__", operator- },
       {"__pos__", operator+ }, {"__abs__", abs}, {"__invert__", operator~} };
  for (const auto& [name, function] : unary) {
    type.def(
        name, [call = function](const Ndarray& self) { return call(self.view.read()); }, unlocked);
  }
}

nb::object only_cell(const Ndarray& self) {
  const auto as = [&]<class T>(T /*cell*/) {
    return nb::cast(without_lock([&] { return self.view.read().item<T>(); }));
  };
  switch (info_of(self.view.dtype()).kind) {
    case DTypeKind::boolean: return as(bool{});
    case DTypeKind::unsigned_integer: return as(std::uint64_t{});
    case DTypeKind::signed_integer: return as(Index{});
    case DTypeKind::real: break;
  }
  return as(double{});
}

}  // namespace

void bind_array_class(nb::module_& module) {
  ArrayClass type(module, "ArrayBase", nb::is_weak_referenceable());
  type.def_prop_ro(
          "shape", [](const Ndarray& self) { return nb::tuple(nb::cast(self.view.shape())); },
          nb::sig("def shape(self, /) -> tuple[int, ...]"), "The extent of each axis.")
      .def_prop_ro(
          "ndim", [](const Ndarray& self) { return self.view.shape().size(); },
          "The number of axes.")
      .def_prop_ro(
          "dtype", [](const Ndarray& self) { return self.view.dtype(); }, "The type of the cells.")
      .def_ro("_is_scalar", &Ndarray::is_scalar)
      .def_prop_ro("_is_writable", [](const Ndarray& self) { return self.view.is_writable(); })
      .def_prop_ro("_is_contiguous", [](const Ndarray& self) { return self.view.is_contiguous(); })
      .def("_item", only_cell, nb::sig("def _item(self, /) -> typing.Any"))
      .def("__getitem__", get_item, nb::arg().none(),
           nb::sig("def __getitem__(self, key: object, /) -> spillway._array.ndarray"))
      .def("__setitem__", set_item, nb::arg().none(), nb::arg().none(),
           nb::sig("def __setitem__(self, key: object, value: object, /) -> None"));
  add_operators(type);
  module.def("register_array_class", register_array_class);
}

}  // namespace spillway::python
