// DLPack's tensors in Python's capsules.
#include <spillway/array/dlpack.hpp>

#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

using DevicePair = std::pair<int, int>;

/// A consumer renames the capsule when it takes the tensor over.
template <class Tensor>
struct CapsuleNames {
  static constexpr bool is_versioned = std::is_same_v<Tensor, DLManagedTensorVersioned>;
  static constexpr const char* fresh = is_versioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* used = is_versioned ? "used_dltensor_versioned" : "used_dltensor";
};

/// Null if it has none of that kind, or no longer.
template <class Tensor>
Tensor* tensor_in(PyObject* capsule) {
  const char* name = CapsuleNames<Tensor>::fresh;
  if (PyCapsule_IsValid(capsule, name) == 0) return nullptr;
  return static_cast<Tensor*>(PyCapsule_GetPointer(capsule, name));
}

template <class Tensor>
nb::object capsule_of(Tensor* tensor) {
  PyObject* capsule = PyCapsule_New(tensor, CapsuleNames<Tensor>::fresh, [](PyObject* dying) {
    if (auto* unused = tensor_in<Tensor>(dying)) delete_dlpack(unused);
  });
  if (capsule != nullptr) return nb::steal(capsule);
  delete_dlpack(tensor);
  throw nb::python_error();
}

template <class Tensor>
std::optional<View> consumed(Runtime& owner, nb::handle capsule) {
  auto* tensor = tensor_in<Tensor>(capsule.ptr());
  if (tensor == nullptr) return std::nullopt;
  Array cells = without_lock([&] { return from_dlpack(owner, tensor); });
  if (PyCapsule_SetName(capsule.ptr(), CapsuleNames<Tensor>::used) != 0) throw nb::python_error();
  return View(std::move(cells));
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  module.def("dlpack_device", [](const Runtime& runtime) {
    const DlpackDevice device = dlpack_device(runtime);
    return DevicePair(device.type, device.id);
  });
  module.def(
      "dlpack_stream",
      [](const Runtime& runtime, DevicePair producer) {
        return dlpack_stream(runtime, {producer.first, producer.second});
      },
      unlocked);
  module.def("to_dlpack", [](const View& x, DevicePair device, std::optional<DlpackStream> stream,
                             bool is_versioned) {
    const DlpackOptions options{DlpackDevice{device.first, device.second}, stream};
    return is_versioned
               ? capsule_of(without_lock([&] { return to_versioned_dlpack(x.read(), options); }))
               : capsule_of(without_lock([&] { return to_dlpack(x.read(), options); }));
  });
  module.def("from_dlpack", [](Runtime& owner, nb::handle capsule) {
    if (auto cells = consumed<DLManagedTensorVersioned>(owner, capsule)) return *cells;
    if (auto cells = consumed<DLManagedTensor>(owner, capsule)) return *cells;
    throw nb::buffer_error("from_dlpack: __dlpack__ gave no capsule with an unused tensor");
  });
}

}  // namespace spillway::python
