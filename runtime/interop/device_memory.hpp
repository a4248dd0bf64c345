// Device memory that a program's own code uses on a spare stream, and copies between it and
// matrices.
#pragma once

#include "runtime/graph/build.hpp"
#include "runtime/interop/streams.hpp"
#include "runtime/interop/strided_cells.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::detail {

/// A range of a device's budget, or a block that is held still there. Either is ready for the spare
/// stream, and is let go after the work that has been queued on that.
class DeviceMemory {
 public:
  DeviceMemory(runtime::EnginePtr engine, std::size_t device, std::size_t size_bytes);
  DeviceMemory(runtime::EnginePtr engine, std::size_t device, scheduler::BlockPtr block);
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] const runtime::EnginePtr& engine() const { return engine_; }
  [[nodiscard]] std::size_t device() const { return device_; }
  [[nodiscard]] device::Stream& stream() const;

  /// Gives a range up, for a block to be.
  [[nodiscard]] scheduler::Filled release();

 private:
  void await(const device::EventSet& events);
  void let_go() noexcept;

  runtime::EnginePtr engine_;
  std::size_t device_;
  device::Reservation range_;
  scheduler::BlockPtr block_;
  std::byte* data_ = nullptr;
};

}  // namespace spillway::detail

namespace spillway::runtime {

/// @throws ArgumentError unless the matrix belongs to the context's runtime.
const detail::DeviceLease& lease_for(std::string_view operation, const cuda::Context& context,
                                     const Handle& matrix);

/// A matrix with a copy of cells that the device can reach, made on its spare stream.
/// @throws ArgumentError unless every rank has passed the same.
Handle import_cells(std::string_view operation, const EnginePtr& engine, std::size_t device,
                    const StridedCells& cells);

/// A row-major copy of a dense matrix, made on the device's spare stream. The caller is in a
/// `CallScope`.
detail::HeldMemory copy_to_device(const Handle& matrix, std::size_t device);

}  // namespace spillway::runtime
