#include <dlpack/dlpack.h>
#include <fmt/format.h>
#include <xxhash.h>

#include <cstring>
#include <spillway/errors.hpp>

#include "device/guest.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/interop/device_memory.hpp"
#include "runtime/io/host_transfer.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

struct Exported {
  HeldMemory memory;
  std::array<std::int64_t, 2> shape, strides;
  DLManagedTensor tensor{};
};

DLDataType data_type_of(ElementType type) {
  return {static_cast<std::uint8_t>(kernels::is_real_type(type) ? kDLFloat : kDLInt),
          static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

[[noreturn]] void refuse(const std::string& reason) {
  throw ArgumentError{"from_dlpack: " + reason};
}

bool is_on_host(const DLTensor& tensor) {
  return tensor.device.device_type == kDLCPU || tensor.device.device_type == kDLCUDAHost;
}

void check_tensor(const cuda::Context& context, ElementType type, const DLManagedTensor* managed) {
  if (managed == nullptr) refuse("the tensor is null");
  const DLTensor& tensor = managed->dl_tensor;
  const auto [code, bits, lanes] = tensor.dtype;
  if (code != data_type_of(type).code || bits != data_type_of(type).bits || lanes != 1) {
    refuse(fmt::format("its cells (code {}, {} bits, {} lanes) are not {}", code, bits, lanes,
                       kernels::name_of(type)));
  }
  if (tensor.ndim < 0 || tensor.ndim > 2 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    refuse(fmt::format("it has {} dimensions; valid values are 0 to 2, with a shape", tensor.ndim));
  }
  const bool is_here = context.on_gpu() && tensor.device.device_type == kDLCUDA &&
                       tensor.device.device_id == context.cuda_ordinal();
  if (!is_here && !is_on_host(tensor)) {
    refuse(fmt::format("its device (type {}, number {}) is neither the host nor the context's",
                       static_cast<int>(tensor.device.device_type), tensor.device.device_id));
  }
  if (std::ranges::count(std::span(tensor.shape, tensor.ndim), 0) > 0) return;
  const bool reachable =
      tensor.data != nullptr &&
      (is_on_host(tensor) || device::can_reach(StreamAccess::stream(context), tensor.data));
  if (!reachable ||
      (reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset) % size_of(type) != 0) {
    refuse("its cells are not at an aligned address on its device");
  }
}

Handle upload_strided(const EnginePtr& engine, ElementType type, const std::byte* cells, Index rows,
                      Index cols, const kernels::Strides& strides) {
  const auto cell_bytes = static_cast<Index>(size_of(type));
  const Layout layout = new_layout("from_dlpack", *engine, type, rows, cols);
  if ((cols <= 1 || strides.col == 1) && (rows <= 1 || strides.row == cols)) {
    return upload(engine, type, rows, cols, cells, layout.cells());
  }
  const auto gather = [&](const Rect& rect, Index offset, std::span<std::byte> bytes) {
    for (Index done = 0; done < std::ssize(bytes); done += cell_bytes) {
      const auto [row, col] = std::div((offset + done) / cell_bytes, rect.cols.size());
      const Index cell =
          (rect.rows.begin + row) * strides.row + (rect.cols.begin + col) * strides.col;
      std::memcpy(&bytes[done], cells + cell * cell_bytes, cell_bytes);
    }
  };
  if (scheduler::Cluster* cluster = engine->together()) {
    std::vector<std::uint64_t> hashes;
    std::vector<std::byte> bytes;
    for (Index block = 0; block < layout.block_count(); ++block) {
      bytes.resize(layout.block(block).cells() * cell_bytes);
      gather(layout.block(block), 0, bytes);
      hashes.push_back(XXH3_64bits(bytes.data(), bytes.size()));
    }
    require_same_input(*cluster, "from_dlpack", type, rows, cols,
                       {std::as_bytes(std::span(hashes))});
  }
  NewMatrix matrix(engine, type, layout);
  engine->on_every_rank("passing a matrix from the host", [&] {
    matrix.write_own([&](const Rect& rect) {
      return [&gather, rect](Index offset, std::span<std::byte> bytes) {
        gather(rect, offset, bytes);
      };
    });
  });
  return matrix.finish();
}

}  // namespace

DLManagedTensor* to_dlpack(const cuda::Context& context, const Handle& matrix) {
  auto exported = std::make_unique<Exported>(
      Exported{hold_cells(context, matrix, true), {rows(matrix), cols(matrix)}, {cols(matrix), 1}});
  context.synchronize();
  exported->tensor = {
      {exported->memory.data,
       context.on_gpu() ? DLDevice{kDLCUDA, context.cuda_ordinal()} : DLDevice{kDLCPU, 0}, 2,
       data_type_of(matrix.node->type()), exported->shape.data(), exported->strides.data(), 0},
      exported.get(),
      [](DLManagedTensor* self) {
        const std::unique_ptr<Exported> owner(static_cast<Exported*>(self->manager_ctx));
      }};
  return &exported.release()->tensor;
}

Handle from_dlpack(const cuda::Context& context, ElementType type, DLManagedTensor* tensor) {
  const DeviceLease& lease = StreamAccess::lease(context);
  lease.engine->on_every_rank("passing a matrix from a device",
                              [&] { check_tensor(context, type, tensor); });
  const DLTensor& from = tensor->dl_tensor;
  const Index row_count = from.ndim > 0 ? from.shape[0] : 1;
  const Index col_count = from.ndim > 1 ? from.shape[1] : 1;
  kernels::Strides strides{0, col_count, 1};
  if (from.strides != nullptr && from.ndim > 0) strides.row = from.strides[0];
  if (from.strides != nullptr && from.ndim > 1) strides.col = from.strides[1];
  const std::byte* cells = static_cast<const std::byte*>(from.data) + from.byte_offset;
  Handle matrix = is_on_host(from)
                      ? upload_strided(lease.engine, type, cells, row_count, col_count, strides)
                      : import_cells("from_dlpack", lease.engine, lease.device, type, cells,
                                     row_count, col_count, strides);
  context.synchronize();
  if (tensor->deleter != nullptr) tensor->deleter(tensor);
  return matrix;
}

}  // namespace spillway::detail
