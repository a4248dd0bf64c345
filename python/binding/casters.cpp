#include "python/binding/casters.hpp"

#include <array>
#include <limits>
#include <new>
#include <utility>

namespace spillway::python {
namespace {

#define SPILLWAY_TAG(name, ...) DType::name,
constexpr std::array all_types{SPILLWAY_ELEMENT_TYPES(SPILLWAY_TAG)};
#undef SPILLWAY_TAG

// These references are never given up: arrays may outlive the module.
std::array<nb::handle, all_types.size()> numpy_types;
nb::handle base_class, array_class, coercer, error_classes;

void raise_as(const char* name, const std::exception& error) {
  const std::string_view text = error.what();
  // A message may quote a file's name or text, which need not be UTF-8.
  const nb::object message =
      nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
  PyErr_SetObject(error_classes.attr(name).ptr(), message.ptr());
}

}  // namespace

void prepare_casters() {
  error_classes = nb::module_::import_("spillway._errors").release();
  nb::module_::import_("ml_dtypes");  // It teaches NumPy bfloat16.
  const nb::object dtype = nb::module_::import_("numpy").attr("dtype");
  for (const DType type : all_types) {
    numpy_types.at(static_cast<std::size_t>(type)) =
        dtype(std::string(info_of(type).name)).release();
  }
}

void register_array_class(nb::handle type, nb::handle coerce) {
  base_class = nb::type<Ndarray>();
  array_class = type.inc_ref();
  coercer = coerce.inc_ref();
}

nb::object to_python(Ndarray array) {
  nb::object object = nb::inst_alloc(array_class);
  new (nb::inst_ptr<Ndarray>(object)) Ndarray(std::move(array));
  nb::inst_mark_ready(object);
  return object;
}

const Ndarray* ndarray_in(nb::handle object) {
  const bool is_array =
      object.type().is(array_class) ||
      PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(base_class.ptr())) != 0;
  return is_array && nb::inst_ready(object) ? nb::inst_ptr<Ndarray>(object) : nullptr;
}

std::optional<Scalar> scalar_in(nb::handle object) {
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (PyFloat_CheckExact(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (!PyLong_Check(object.ptr())) return std::nullopt;
  if (Index whole = 0; nb::try_cast(object, whole)) return whole;
  if (std::uint64_t large = 0; nb::try_cast(object, large)) return large;
  return std::nullopt;
}

nb::object coerced(nb::handle object, Runtime& runtime, std::optional<DType> listed_type) {
  if (ndarray_in(object) != nullptr) return nb::borrow(object);
  return coercer(object, another_handle(runtime),
                 listed_type ? numpy_type(*listed_type) : nb::handle(Py_None));
}

nb::handle numpy_type(DType type) { return numpy_types.at(static_cast<std::size_t>(type)); }

std::optional<DType> type_in(nb::handle numpy_type) {
  const auto* found = std::ranges::find(numpy_types, numpy_type.ptr(), &nb::handle::ptr);
  if (found == numpy_types.end()) return std::nullopt;
  return static_cast<DType>(found - numpy_types.begin());
}

void raise_caught() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const ShapeError& error) {
    raise_as("ShapeError", error);
  } catch (const ArgumentError& error) {
    raise_as("ArgumentError", error);
  } catch (const NumericError& error) {
    raise_as("NumericError", error);
  } catch (const OutOfMemory& error) {
    raise_as("OutOfMemory", error);
  } catch (const FileError& error) {
    raise_as("FileError", error);
  } catch (const DeviceError& error) {
    raise_as("DeviceError", error);
  } catch (const ConflictError& error) {
    raise_as("ConflictError", error);
  } catch (const RemoteError& error) {
    raise_as("RemoteError", error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    raise_as("Error", error);
  }
}

std::vector<Array> read_all(const std::vector<View>& views) {
  std::vector<Array> arrays;
  arrays.reserve(views.size());
  for (const View& view : views) arrays.push_back(view.read());
  return arrays;
}

detail::Handle handle_of(const Array& matrix) {
#define SPILLWAY_CASE(name, Cell, ...) \
  case DType::name: return detail::Access::peek(matrix.to_matrix<Cell>());
  switch (matrix.dtype()) { SPILLWAY_ELEMENT_TYPES(SPILLWAY_CASE) }
#undef SPILLWAY_CASE
  return {};
}

Array array_of(detail::Handle matrix, DType type) {
#define SPILLWAY_CASE(name, Cell, ...) \
  case DType::name: return Array(detail::Access::wrap<Cell>(std::move(matrix)));
  switch (type) { SPILLWAY_ELEMENT_TYPES(SPILLWAY_CASE) }
#undef SPILLWAY_CASE
  return {};
}

}  // namespace spillway::python
