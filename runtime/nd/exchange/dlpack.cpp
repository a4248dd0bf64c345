#include "runtime/interop/dlpack.hpp"

#include <spillway/array/dlpack.hpp>

#include "device/guest.hpp"
#include "runtime/interop/streams.hpp"
#include "runtime/nd/exchange/folding.hpp"

namespace spillway {
namespace {

namespace dlpack = runtime::dlpack;
namespace nd = runtime::nd;

DlpackDevice first_device(const runtime::Engine& engine) {
  const DLDevice device = dlpack::device_at(engine, 0);
  return {static_cast<int>(device.device_type), device.device_id};
}

template <class Managed>
Managed* export_array(const Array& array, const DlpackOptions& options) {
  const runtime::Engine& engine = *nd::matrix_in("to_dlpack", array).node->engine();
  const auto [type, id] = options.device.value_or(first_device(engine));
  const dlpack::Location location = dlpack::location_of("to_dlpack", engine, type, id);
  if (type != dlpack::device_at(engine, location).device_type) {
    throw ArgumentError{"to_dlpack: it makes neither pinned nor managed memory"};
  }
  std::optional<CUstream_st*> consumer;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how libraries pass streams
  if (options.stream) consumer = reinterpret_cast<CUstream_st*>(*options.stream);
  return dlpack::export_tensor<Managed>(nd::in_row_major(nd::open("to_dlpack", array)),
                                        array.shape(), location, consumer);
}

template <class Managed>
Array import_array(Runtime& owner, Managed* managed) {
  const runtime::EnginePtr& engine = detail::StreamAccess::engine(owner);
  dlpack::Tensor tensor;
  engine->on_every_rank("passing an array from another library", [&] {
    tensor = dlpack::inspect(*engine, managed);
    nd::checked_size("from_dlpack", tensor.shape);
  });
  const runtime::Folding folding = nd::usual_folding(tensor.shape);
  Array array =
      nd::wrap("from_dlpack", {dlpack::import_tensor(engine, tensor, folding.rows, folding.cols),
                               nd::usual_frame(tensor.shape)});
  dlpack::call_deleter(managed);
  return array;
}

}  // namespace

DlpackDevice dlpack_device(const Runtime& runtime) {
  return first_device(*detail::StreamAccess::engine(runtime));
}

DLManagedTensor* to_dlpack(const Array& array, const DlpackOptions& options) {
  return export_array<DLManagedTensor>(array, options);
}

DLManagedTensorVersioned* to_versioned_dlpack(const Array& array, const DlpackOptions& options) {
  return export_array<DLManagedTensorVersioned>(array, options);
}

void delete_dlpack(DLManagedTensor* tensor) { dlpack::call_deleter(tensor); }
void delete_dlpack(DLManagedTensorVersioned* tensor) { dlpack::call_deleter(tensor); }

std::optional<DlpackStream> dlpack_stream(const Runtime& runtime, DlpackDevice producer) {
  const detail::Engine& engine = *detail::StreamAccess::engine(runtime);
  const auto location = dlpack::location_of("dlpack_stream", engine, producer.type, producer.id);
  if (!location) return std::nullopt;
  return reinterpret_cast<DlpackStream>(
      device::native_stream(engine.pool()[*location].spare_stream()));
}

Array from_dlpack(Runtime& owner, DLManagedTensor* tensor) { return import_array(owner, tensor); }

Array from_dlpack(Runtime& owner, DLManagedTensorVersioned* tensor) {
  return import_array(owner, tensor);
}

}  // namespace spillway
