#include "runtime/interop/dlpack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <new>
#include <spillway/errors.hpp>
#include <type_traits>

#include "device/failure.hpp"
#include "device/guest.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/interop/device_memory.hpp"
#include "runtime/io/host_transfer.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::runtime::dlpack {
namespace {

// Old headers lack these.
constexpr std::uint8_t bool_code = 6;
constexpr std::uint64_t copied_flag = 2;
constexpr std::uint32_t major_version = 1;

constexpr std::align_val_t tensor_alignment{256};

DLDataType data_type_of(ElementType type) {
  // By `TypeKind`.
  constexpr std::array<std::uint8_t, 4> codes{bool_code, kDLUInt, kDLInt, kDLFloat};
  const std::uint8_t code = type == ElementType::bfloat16
                                ? std::uint8_t{kDLBfloat}
                                : codes.at(static_cast<std::size_t>(kernels::kind_of(type)));
  return {code, static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

bool is_gpu(const Engine& engine, Location location) {
  return location && engine.pool()[*location].properties().kind == device::DeviceKind::cuda;
}

std::vector<Index> row_major_strides(const std::vector<Index>& shape) {
  std::vector<Index> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

struct FreeAligned {
  void operator()(void* memory) const { operator delete(memory, tensor_alignment); }
};

/// All that an exported tensor points to.
template <class Managed>
struct Exported {
  Exported() = default;
  Exported(const Exported&) = delete;
  Exported& operator=(const Exported&) = delete;
  // Libraries drop a tensor as soon as they have queued their work on it.
  ~Exported() {
    if (!is_on_gpu || detail::is_inherited(on_device)) return;
    std::ignore =
        device::failure_in([&] { device::wait_for_default_stream(on_device.owner->stream()); });
  }

  detail::HeldMemory on_device;
  bool is_on_gpu = false;
  std::unique_ptr<void, FreeAligned> on_host;
  std::vector<Index> shape, strides;
  Managed managed{};
};

std::unique_ptr<void, FreeAligned> copy_to_host(const Handle& matrix) {
  const std::size_t size_bytes = matrix.node->layout().cells() * size_of(matrix.node->type());
  std::unique_ptr<void, FreeAligned> cells;
  matrix.node->engine()->on_every_rank("passing a matrix to the host", [&] {
    cells.reset(operator new(size_bytes, tensor_alignment, std::nothrow));
    if (cells) return detail::prepare_pages(cells.get(), size_bytes);
    throw OutOfMemory{
        fmt::format("to_dlpack: the host has no room for {}", device::format_bytes(size_bytes))};
  });
  download(matrix, layout_of(matrix).whole(), cells.get());
  return cells;
}

[[noreturn]] void refuse(const std::string& reason) {
  throw ArgumentError{"from_dlpack: " + reason};
}

ElementType element_type_of(DLDataType stated) {
  const auto [code, bits, lanes] = stated;
  for (std::size_t i = 0; i < kernels::type_table.size(); ++i) {
    const auto type = static_cast<ElementType>(i);
    if (code == data_type_of(type).code && bits == data_type_of(type).bits && lanes == 1)
      return type;
  }
  refuse(fmt::format("its cells (code {}, {} bits, {} lanes) are of no element type", code, bits,
                     lanes));
}

Tensor inspect_fields(const Engine& engine, const DLTensor& fields) {
  Tensor tensor{&fields, element_type_of(fields.dtype)};
  if (fields.ndim < 0 || (fields.ndim > 0 && fields.shape == nullptr)) {
    refuse(fmt::format("it has {} dimensions, and no shape for them", fields.ndim));
  }
  tensor.shape.assign(fields.shape, fields.shape + fields.ndim);
  tensor.location = location_of("from_dlpack", engine, static_cast<int>(fields.device.device_type),
                                fields.device.device_id);
  if (std::ranges::count(tensor.shape, 0) > 0) return tensor;
  const bool is_reachable =
      fields.data != nullptr &&
      (!tensor.location ||
       device::can_reach(engine.pool()[*tensor.location].spare_stream(), fields.data));
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(fields.data) + fields.byte_offset;
  if (!is_reachable || address % size_of(tensor.type) != 0) {
    refuse("its cells are not at an aligned address on its device");
  }
  return tensor;
}

}  // namespace

DLDevice device_at(const Engine& engine, Location location) {
  if (!location || !is_gpu(engine, location)) return {kDLCPU, 0};
  return {kDLCUDA, engine.pool()[*location].properties().ordinal};
}

Location location_of(std::string_view operation, const Engine& engine, int type, int id) {
  if (type == kDLCPU || type == kDLCUDAHost) return std::nullopt;
  for (std::size_t device = 0; device < engine.pool().size(); ++device) {
    if ((type == kDLCUDA || type == kDLCUDAManaged) && is_gpu(engine, device) &&
        device_at(engine, device).device_id == id) {
      return device;
    }
  }
  throw ArgumentError{fmt::format(
      "{}: the device (type {}, number {}) is neither the host nor a GPU of this runtime",
      operation, type, id)};
}

template <class Managed>
Managed* export_tensor(const Handle& matrix, std::vector<Index> shape, Location location,
                       std::optional<CUstream_st*> consumer) {
  const CallScope scope("to_dlpack", {&matrix});
  const Engine& engine = *matrix.node->engine();
  auto exported = std::make_unique<Exported<Managed>>();
  if (location) {
    exported->on_device = copy_to_device(matrix, *location);
    exported->is_on_gpu = is_gpu(engine, location);
    device::Stream& stream = exported->on_device.owner->stream();
    if (consumer && exported->is_on_gpu) {
      device::make_wait(*consumer, stream);
    } else {
      stream.synchronize();
    }
  } else {
    exported->on_host = copy_to_host(matrix);
  }
  exported->strides = row_major_strides(shape);
  exported->shape = std::move(shape);
  Managed& managed = exported->managed;
  managed.dl_tensor = {location ? exported->on_device.data : exported->on_host.get(),
                       device_at(engine, location),
                       static_cast<int>(exported->shape.size()),
                       data_type_of(matrix.node->type()),
                       exported->shape.data(),
                       exported->strides.data(),
                       0};
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    managed.version = {major_version, 0};
    managed.flags = copied_flag;
  }
  managed.deleter = [](Managed* self) {
    const std::unique_ptr<Exported<Managed>> owner(
        static_cast<Exported<Managed>*>(self->manager_ctx));
  };
  managed.manager_ctx = exported.release();
  return &managed;
}

template DLManagedTensor* export_tensor(const Handle&, std::vector<Index>, Location,
                                        std::optional<CUstream_st*>);
template DLManagedTensorVersioned* export_tensor(const Handle&, std::vector<Index>, Location,
                                                 std::optional<CUstream_st*>);

Tensor inspect(const Engine& engine, const DLManagedTensor* managed) {
  if (managed == nullptr) refuse("the tensor is null");
  return inspect_fields(engine, managed->dl_tensor);
}

Tensor inspect(const Engine& engine, const DLManagedTensorVersioned* managed) {
  if (managed == nullptr) refuse("the tensor is null");
  if (const std::uint32_t its = managed->version.major; its != major_version) {
    refuse(fmt::format("it is of DLPack {}, not {}", its, major_version));
  }
  return inspect_fields(engine, managed->dl_tensor);
}

Handle import_tensor(const EnginePtr& engine, const Tensor& tensor, Index rows, Index cols) {
  const DLTensor& fields = *tensor.fields;
  // Another library's `bool` may be any byte.
  const bool is_flags = tensor.type == ElementType::boolean;
  const StridedCells cells{static_cast<const std::byte*>(fields.data) + fields.byte_offset,
                           is_flags ? ElementType::uint8 : tensor.type,
                           {tensor.shape, rows, cols},
                           fields.strides == nullptr
                               ? row_major_strides(tensor.shape)
                               : std::vector<Index>(fields.strides, fields.strides + fields.ndim)};
  Handle matrix;
  if (tensor.location) {
    // Even after a failure, the caller may free the tensor.
    const std::exception_ptr failure = device::failure_in(
        [&] { matrix = import_cells("from_dlpack", engine, *tensor.location, cells); });
    engine->pool()[*tensor.location].spare_stream().synchronize();
    if (failure) std::rethrow_exception(failure);
  } else {
    matrix = upload_strided("from_dlpack", engine, cells);
  }
  return is_flags ? detail::cast(std::move(matrix), tensor.type) : matrix;
}

}  // namespace spillway::runtime::dlpack

namespace spillway::detail {

DLManagedTensor* to_dlpack(const cuda::Context& context, const Handle& matrix) {
  const DeviceLease& lease = runtime::lease_for("to_dlpack", context, matrix);
  const runtime::CallScope scope("to_dlpack", {&matrix});
  return runtime::dlpack::export_tensor<DLManagedTensor>(
      runtime::sparse::as_dense(matrix), {rows(matrix), cols(matrix)}, lease.device, std::nullopt);
}

Handle from_dlpack(const cuda::Context& context, ElementType type, DLManagedTensor* tensor) {
  namespace dlpack = runtime::dlpack;
  const DeviceLease& lease = StreamAccess::lease(context);
  dlpack::Tensor from;
  std::vector<Index> sides;
  lease.engine->on_every_rank("passing a matrix from a device", [&] {
    from = dlpack::inspect(*lease.engine, tensor);
    if (from.type != type) {
      dlpack::refuse(fmt::format("its cells are {}, not {}", kernels::name_of(from.type),
                                 kernels::name_of(type)));
    }
    if (from.shape.size() > 2) {
      dlpack::refuse(fmt::format("it has {} dimensions; a matrix has up to 2", from.shape.size()));
    }
    if (from.location) {
      if (!context.on_gpu() || tensor->dl_tensor.device.device_id != context.cuda_ordinal()) {
        dlpack::refuse("it is on another GPU than the context");
      }
      from.location = lease.device;
    }
    sides = from.shape;
    sides.resize(2, 1);
    std::ignore = runtime::new_layout("from_dlpack", *lease.engine, type, sides[0], sides[1]);
  });
  Handle matrix = dlpack::import_tensor(lease.engine, from, sides[0], sides[1]);
  dlpack::call_deleter(tensor);
  return matrix;
}

}  // namespace spillway::detail
