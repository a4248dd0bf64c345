#include "runtime/interop/device_memory.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <spillway/errors.hpp>

#include "device/failure.hpp"
#include "device/guest.hpp"
#include "device/launch_gate.hpp"
#include "kernels/moves/problems.hpp"
#include "runtime/core/refusal.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/io/host_transfer.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/assemble.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/sparse/matrix.hpp"

namespace spillway {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points
using detail::DeviceMemory;
using detail::StreamAccess;

namespace {

/// On a CPU device the program does not queue its work, so nothing may be left pending.
void catch_up(device::Stream& stream) {
  if (stream.context().properties().kind == device::DeviceKind::cpu) stream.synchronize();
}

void launch_copy(device::Stream& stream, const device::Call& call, const std::byte* from,
                 std::byte* to) {
  // NOLINTNEXTLINE(*-const-cast): it is only read
  const device::Launch job{call.arguments, {const_cast<std::byte*>(from)}, {to}};
  stream.context().thread().call([&] {
    const device::LaunchPass pass(stream.context().properties().kind);
    call.kernel->launch(stream, {job});
  });
  catch_up(stream);
}

void copy_rect(Engine& engine, device::Stream& stream, ElementType type, const std::byte* from,
               kernels::Strides strides, std::byte* to, Index to_stride, const Rect& rect) {
  kernels::GatherProblem problem{
      type,
      to_stride,
      {{strides, 0, static_cast<int>(rect.rows.size()), static_cast<int>(rect.cols.size())}}};
  launch_copy(stream, engine.kernels().call(std::move(problem)), from, to);
}

detail::HeldMemory reserve_memory(const EnginePtr& engine, std::size_t device,
                                  std::size_t size_bytes) {
  const auto memory = device::make_process_owned<DeviceMemory>(engine, device, size_bytes);
  return {memory, memory->data(), size_bytes};
}

void check_foreign(std::string_view operation, device::Stream& stream, const void* cells,
                   Index cols, Index stride) {
  if (stride < cols) {
    throw ArgumentError{
        fmt::format("{}: the stride is {}, but a row has {} cells", operation, stride, cols)};
  }
  if (cells == nullptr || !device::can_reach(stream, cells)) {
    throw ArgumentError{
        fmt::format("{}: {} is no address on the context's device", operation, cells)};
  }
}

/// Blocks of other ranks come by way of the host, as they do for any read.
void export_across_ranks(const Handle& matrix, std::size_t device, std::byte* cells, Index stride) {
  const EnginePtr& engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  const Layout layout = layout_of(matrix);
  std::vector<std::byte> bytes;
  for (Index block = 0; block < layout.block_count(); ++block) {
    const Rect rect = layout.block(block);
    bytes.resize(rect.cells() * size_of(type));
    download(matrix, rect, bytes.data());
    engine->on_every_rank("passing a matrix to a device", [&] {
      const DeviceMemory landed(engine, device, bytes.size());
      landed.stream().copy(landed.data(), bytes.data(), bytes.size());
      copy_rect(*engine, landed.stream(), type, landed.data(), {0, rect.cols.size(), 1},
                cells + (rect.rows.begin * stride + rect.cols.begin) * size_of(type), stride, rect);
      landed.stream().synchronize();
    });
  }
}

scheduler::BlockPtr reachable(Engine& engine, const scheduler::BlockPtr& block) {
  return engine.cluster() != nullptr ? engine.cluster()->blocks().reachable(block) : block;
}

void export_cells(const Handle& matrix, std::size_t device, std::byte* cells, Index stride) {
  Engine& engine = *matrix.node->engine();
  if (engine.together() != nullptr) return export_across_ranks(matrix, device, cells, stride);
  const BlocksPtr blocks = blocks_of(matrix);
  const Node& node = *matrix.node;
  for (Index block = 0; block < node.layout().block_count(); ++block) {
    const DeviceMemory held(node.engine(), device, reachable(engine, (*blocks)[block]));
    Rect rect = node.layout().block(block);
    kernels::Strides strides{0, rect.cols.size(), 1};
    if (matrix.transposed) {
      rect = rect.transposed();
      strides = strides.transposed();
    }
    copy_rect(engine, held.stream(), node.type(), held.data(), strides,
              cells + (rect.rows.begin * stride + rect.cols.begin) * size_of(node.type()), stride,
              rect);
  }
}

std::uint64_t hash_on_host(const DeviceMemory& memory, std::size_t size_bytes) {
  std::vector<std::byte> bytes(size_bytes);
  memory.stream().copy(bytes.data(), memory.data(), size_bytes);
  memory.stream().synchronize();
  return XXH3_64bits(bytes.data(), size_bytes);
}

void check_size(std::string_view operation, const detail::HeldMemory& memory,
                std::size_t size_bytes) {
  if (memory.size_bytes == size_bytes) return;
  throw ShapeError{
      fmt::format("{}: the buffer has {} bytes, not {}", operation, memory.size_bytes, size_bytes)};
}

void copy_and_wait(const detail::HeldMemory& memory, void* to, const void* from) {
  if (memory.size_bytes == 0) return;
  memory.owner->engine()->process().check("Buffer");
  memory.owner->stream().copy(to, from, memory.size_bytes);
  memory.owner->stream().synchronize();
}

}  // namespace

const detail::DeviceLease& runtime::lease_for(std::string_view operation,
                                              const cuda::Context& context, const Handle& matrix) {
  check_assigned(operation, matrix);
  const detail::DeviceLease& lease = StreamAccess::lease(context);
  if (matrix.node->engine() == lease.engine) return lease;
  throw ArgumentError{
      fmt::format("{}: the matrix and the context belong to different runtimes", operation)};
}

Handle runtime::import_cells(std::string_view operation, const EnginePtr& engine,
                             std::size_t device, const StridedCells& cells) {
  const ElementType type = cells.type;
  const Index rows = cells.folding.rows;
  const Index cols = cells.folding.cols;
  const Layout layout = new_layout(operation, *engine, type, rows, cols);
  NewMatrix matrix(engine, type, layout);
  scheduler::Cluster* cluster = engine->together();
  std::vector<std::uint64_t> hashes;
  engine->on_every_rank("passing a matrix from a device", [&] {
    for (Index block = 0; block < layout.block_count(); ++block) {
      const Rect rect = layout.block(block);
      const std::size_t size_bytes = rect.cells() * size_of(type);
      DeviceMemory copy(engine, device, size_bytes);
      launch_copy(copy.stream(), engine->kernels().call(cells.copy_of(rect)), cells.base(),
                  copy.data());
      if (cluster != nullptr) hashes.push_back(hash_on_host(copy, size_bytes));
      if (matrix.owner_of(block) == engine->rank()) matrix.adopt(block, copy.release());
    }
  });
  if (cluster != nullptr) {
    require_same_input(*cluster, operation, type, rows, cols, {std::as_bytes(std::span(hashes))});
  }
  return matrix.finish();
}

detail::HeldMemory runtime::copy_to_device(const Handle& matrix, std::size_t device) {
  const EnginePtr& engine = matrix.node->engine();
  const Layout layout = layout_of(matrix);
  evaluate(matrix);
  detail::HeldMemory copy;
  engine->on_every_rank("passing a matrix to a device", [&] {
    copy = reserve_memory(engine, device, layout.cells() * size_of(matrix.node->type()));
  });
  if (layout.cells() > 0) export_cells(matrix, device, copy.data, layout.cols.extent());
  return copy;
}

namespace detail {

DeviceMemory::DeviceMemory(EnginePtr engine, std::size_t device, std::size_t size_bytes)
    : engine_(std::move(engine)), device_(device) {
  Refusal::throw_if_any();
  if (size_bytes == 0) return;
  range_ = engine_->scheduler().reserve(device, size_bytes);
  data_ = range_.data;
  await(range_.users);
}

DeviceMemory::DeviceMemory(EnginePtr engine, std::size_t device, scheduler::BlockPtr block)
    : engine_(std::move(engine)), device_(device), block_(std::move(block)) {
  const auto [data, ready] = engine_->scheduler().lease(*block_, device);
  data_ = data;
  device::EventSet events;
  events.add(ready);
  await(events);
}

DeviceMemory::~DeviceMemory() { let_go(); }

device::Stream& DeviceMemory::stream() const { return engine_->pool()[device_].spare_stream(); }

void DeviceMemory::await(const device::EventSet& events) {
  try {
    stream().wait(events);
    catch_up(stream());
  } catch (const Error&) {
    let_go();
    throw;
  }
}

scheduler::Filled DeviceMemory::release() {
  const device::Event ready = stream().record();
  data_ = nullptr;
  return {device_, std::exchange(range_, {}), ready};
}

void DeviceMemory::let_go() noexcept {
  if (std::exchange(data_, nullptr) == nullptr) return;
  const device::HeapReserve::Access reserve;
  device::Event done;  // A device that has failed runs nothing more.
  std::ignore = device::failure_in([&] { done = stream().record(); });
  if (block_) return engine_->scheduler().end_lease(*block_, device_, done);
  range_.users.add(done);
  engine_->scheduler().release(device_, std::move(range_));
}

HeldMemory allocate(const cuda::Context& context, std::size_t count, std::size_t cell_bytes) {
  const DeviceLease& lease = StreamAccess::lease(context);
  return reserve_memory(lease.engine, lease.device, device::checked_bytes(count, cell_bytes));
}

bool is_inherited(const HeldMemory& memory) noexcept {
  return memory.owner->engine()->process().inherited();
}

void copy_in(const HeldMemory& to, std::span<const std::byte> from) {
  check_size("copy_from", to, from.size());
  copy_and_wait(to, to.data, from.data());
}

void copy_out(const HeldMemory& from, std::span<std::byte> to) {
  check_size("copy_to", from, to.size());
  copy_and_wait(from, to.data(), from.data);
}

HeldMemory hold_cells(const cuda::Context& context, const Handle& matrix, bool writable) {
  const char* name = writable ? "WriteAccess" : "ReadAccess";
  const DeviceLease& lease = lease_for(name, context, matrix);
  const CallScope scope(name, {&matrix});
  const Handle dense = sparse::as_dense(matrix);
  const Layout layout = layout_of(dense);
  if (!writable && layout.block_count() == 1 && lease.engine->together() == nullptr) {
    const auto block = reachable(*lease.engine, (*blocks_of(recut(dense, layout)))[0]);
    const auto memory = device::make_process_owned<DeviceMemory>(lease.engine, lease.device, block);
    return {memory, memory->data(), block->size_bytes};
  }
  return copy_to_device(dense, lease.device);
}

Handle adopt_cells(const HeldMemory& memory, ElementType type, Index rows, Index cols) {
  if (!memory.owner) throw ArgumentError{"to_matrix: this Buffer has been moved from"};
  const EnginePtr& engine = memory.owner->engine();
  engine->process().check("to_matrix");
  const Layout layout = new_layout("to_matrix", *engine, type, rows, cols);
  check_cell_count("to_matrix", layout, memory.size_bytes / size_of(type));
  if (layout.block_count() != 1 || engine->together() != nullptr) {
    return import_cells("to_matrix or WriteAccess", engine, memory.owner->device(),
                        {memory.data, type, {{rows, cols}, rows, cols}, {cols, 1}});
  }
  NewMatrix matrix(engine, type, layout);
  matrix.adopt(0, memory.owner->release());
  return matrix.finish();
}

Handle from_device(const cuda::Context& context, ElementType type, const void* cells, Index rows,
                   Index cols, Index stride) {
  const DeviceLease& lease = StreamAccess::lease(context);
  if (new_layout("from_device", *lease.engine, type, rows, cols).cells() > 0) {
    lease.engine->on_every_rank("passing a matrix from a device", [&] {
      check_foreign("from_device", lease.stream(), cells, cols, stride);
    });
  }
  return import_cells(
      "from_device", lease.engine, lease.device,
      {static_cast<const std::byte*>(cells), type, {{rows, cols}, rows, cols}, {stride, 1}});
}

void to_device(const cuda::Context& context, const Handle& matrix, void* cells, Index stride) {
  const DeviceLease& lease = lease_for("to_device", context, matrix);
  if (matrix.node->layout().cells() == 0) return;
  const CallScope scope("to_device", {&matrix});
  lease.engine->on_every_rank("passing a matrix to a device", [&] {
    check_foreign("to_device", lease.stream(), cells, cols(matrix), stride);
  });
  export_cells(sparse::as_dense(matrix), lease.device, static_cast<std::byte*>(cells), stride);
}

}  // namespace detail
}  // namespace spillway
