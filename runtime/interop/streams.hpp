// The streams on which a program's own code runs.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <spillway/cuda.hpp>
#include <tuple>
#include <vector>

#include "device/context.hpp"
#include "device/stream.hpp"
#include "runtime/core/engine.hpp"

namespace spillway::runtime {

/// Which thread has reserved each device's spare stream. Thread-safe.
class SpareStreams {
 public:
  explicit SpareStreams(std::size_t device_count) : holders_(device_count) {}
  [[nodiscard]] static SpareStreams& of(Engine& engine) {
    return engine.extensions().get<SpareStreams>(engine.pool().size());
  }

  /// Waits for that device's, or for any. @throws ArgumentError if only this thread, or the caller
  /// of the loop that it works for, could free one.
  [[nodiscard]] std::size_t reserve(std::optional<std::size_t> device);
  void give_back(std::size_t device);

 private:
  struct Holder {
    device::ThreadId thread{};
    bool in_body = false;  ///< If not, it keeps the stream throughout any loop that it calls.
  };

  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<Holder> holders_;
};

}  // namespace spillway::runtime

namespace spillway::detail {

/// A reserved spare stream.
class DeviceLease {
 public:
  DeviceLease(std::shared_ptr<Engine> its_engine, std::optional<std::size_t> wanted);
  DeviceLease(const DeviceLease&) = delete;
  DeviceLease& operator=(const DeviceLease&) = delete;
  ~DeviceLease();

  [[nodiscard]] device::Stream& stream() const;

  const std::shared_ptr<Engine> engine;
  const std::size_t device;

 private:
  std::shared_ptr<void> visit_;
};

/// Opens the public classes to the library. @throws ArgumentError for what a forked child has
/// inherited.
struct StreamAccess {
  static device::Stream& stream(const DeviceStream& where) {
    device::Stream& stream = *static_cast<device::Stream*>(where.stream_);
    stream.context().process().check("Context");
    return stream;
  }
  static const DeviceLease& lease(const cuda::Context& context) {
    std::ignore = stream(context);
    return *context.lease_;
  }
  static const std::shared_ptr<Engine>& engine(const Runtime& runtime) { return runtime.engine(); }
  static BlockContext block_context(device::Stream& stream, std::span<std::byte> scratch) {
    return {&stream, scratch};
  }
};

}  // namespace spillway::detail
